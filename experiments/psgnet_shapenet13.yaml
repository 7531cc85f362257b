# PSG-Net on AtlasNet's 13 ShapeNet classes: Yang et al., ICCV 2021, Table 1.
# Published: Chamfer x1000 1.39. The paper gives no number of epochs. Its tables hold the squared Chamfer
# distance, so that is the loss; for its Eq. 1, pass --task.loss '{chamfer: 0, chamfer_l1: 2}'.
seed_everything: 0
task: {name: self_reconstruction, protocol: atlasnet}
model: {name: psgnet, encoder: pointnet2, code: 512}
data:
  root: data/ShapeNetV1PointCloud
  categories: [airplane, bench, cabinet, car, chair, display, lamp, loudspeaker, rifle, sofa, table, telephone, watercraft]
  batch_size: 32
optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
