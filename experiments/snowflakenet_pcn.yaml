# SnowflakeNet on PCN's data set, with the training recipe of Xiang et al., ICCV 2021.
seed_everything: 0
task: {name: completion, protocol: pcn, loss: {chamfer: 0, chamfer_l1: 1}, mirror: true}
model: {name: snowflakenet, squared: false}
data: {root: data/PCN, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.5, every: 0.125}
trainer: {max_epochs: 400}
