# PCN on PCN's data set, with the training recipe of Yuan et al., 3DV 2018.
seed_everything: 0
task: {name: completion, protocol: pcn, loss: {chamfer: 0, chamfer_l1: 1}, mirror: true}
model: {name: pcn}
data: {root: data/PCN, batch_size: 32}
optimizer: {name: adam, lr: 1e-4}
lr_scheduler: {name: steps, factor: 0.7, every: 0.1667, floor: 0.01}
trainer: {max_steps: 300000, max_epochs: -1}
