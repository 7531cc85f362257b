# AtlasNet-125 as an auto-encoder of its 13 ShapeNet classes, with the training of its release 2.2.
# Published, as quoted in PSG-Net's Table 1: Chamfer x1000 1.51. These widths give the 219.3M parameters
# of that paper's Table 5, and its 44.8M with --model.patches 25.
seed_everything: 0
task: {name: self_reconstruction, protocol: atlasnet}
model:
  name: atlasnet
  encoder: {name: pointnet, head: [1024]}
  patches: 125
  hidden: [1024, 512, 256, 128]
data:
  root: data/ShapeNetV1PointCloud
  categories: [airplane, bench, cabinet, car, chair, display, lamp, loudspeaker, rifle, sofa, table, telephone, watercraft]
  batch_size: 32
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.1, at: [0.8333]}
trainer: {max_epochs: 120}
