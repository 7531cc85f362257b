# AtlasNet's "points baseline" on its 13 ShapeNet classes, with the training of its release 2.2.
# Published, as quoted in PSG-Net's Table 1: Chamfer x1000 1.61.
seed_everything: 0
task: {name: self_reconstruction, protocol: atlasnet}
model: {name: pointfcae, hidden: [1024, 512, 256], points: 2500}
data:
  root: data/ShapeNetV1PointCloud
  categories: [airplane, bench, cabinet, car, chair, display, lamp, loudspeaker, rifle, sofa, table, telephone, watercraft]
  batch_size: 32
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.1, at: [0.8333]}
trainer: {max_epochs: 120}
