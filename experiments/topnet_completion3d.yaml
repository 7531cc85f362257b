# TopNet on Completion3D, with the training recipe of Tchapmi et al., CVPR 2019.
# Published: Chamfer x10000 14.25 on the withheld test split (PSG-Net's Table 3).
seed_everything: 0
task: {name: completion, protocol: completion3d, mirror: true}
model: {name: topnet}
data: {root: data/Completion3D, batch_size: 32, rotation: 180}
optimizer: {name: adagrad, lr: 5e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
