# AtlasNet-125 as an auto-encoder of all ShapeNetCore v2, with the training of its release 2.2.
# Published, as quoted in PSG-Net's Tables 1 and 6: Chamfer x10000 5.66.
seed_everything: 0
task: {name: self_reconstruction, protocol: pointflow}
model:
  name: atlasnet
  encoder: {name: pointnet, head: [1024]}
  patches: 125
  hidden: [1024, 512, 256, 128]
data: {root: data/ShapeNetCore.v2.PC15k, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.1, at: [0.8333]}
trainer: {max_epochs: 120}
