# SnowflakeNet on ShapeNet-55, with the PCN recipe of Xiang et al., ICCV 2021.
seed_everything: 0
task: {name: completion, protocol: shapenet55, loss: {chamfer: 0, chamfer_l1: 1}}
model: {name: snowflakenet, factors: [1, 4, 4], squared: false}
data: {root: data/ShapeNet55-34, layout: shapenet55, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.5, every: 0.125}
trainer: {max_epochs: 400}
