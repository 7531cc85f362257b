# 3D-PointCapsNet on AtlasNet's 13 ShapeNet classes, with its authors' training.
# Published, as quoted in PSG-Net's Table 1: Chamfer x1000 1.46. The authors' model makes 2,048 points; here
# it makes the protocol's 2,500 with the same weights.
seed_everything: 0
task: {name: self_reconstruction, protocol: atlasnet}
model: {name: pointcapsnet}
data:
  root: data/ShapeNetV1PointCloud
  categories: [airplane, bench, cabinet, car, chair, display, lamp, loudspeaker, rifle, sofa, table, telephone, watercraft]
  batch_size: 8
optimizer: {name: adam, lr: 1e-4}
lr_scheduler: {name: steps, factor: 0.1, at: [0.1667, 0.5]}
trainer: {max_epochs: 300}
