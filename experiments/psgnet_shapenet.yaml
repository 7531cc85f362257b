# PSG-Net on all of ShapeNetCore.v2: Yang et al., ICCV 2021, Tables 1, 4, 6 and 7.
# Published: Chamfer x10000 5.78, and 5.15 with --model.code 1024; 5.31 with AtlasNet-32. Table 7's
# decoders, in order: 7.43, 7.96, 7.34, 6.84, 6.63, 6.40 and 6.38.
# The paper gives no number of epochs. Its rivals' rows are PointFlow's, so that data and protocol are used.
seed_everything: 0
task: {name: self_reconstruction, protocol: pointflow}
model: {name: psgnet, encoder: pointnet2, code: 512}
data: {root: data/ShapeNetCore.v2.PC15k, batch_size: 32}
optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
