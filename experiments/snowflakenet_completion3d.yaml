# SnowflakeNet on Completion3D, with the training recipe of Xiang et al., ICCV 2021.
seed_everything: 0
task: {name: completion, protocol: completion3d, mirror: true}
model: {name: snowflakenet, factors: [1, 2, 2]}
data: {root: data/Completion3D, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.5, every: 0.3334}
trainer: {max_epochs: 150}
