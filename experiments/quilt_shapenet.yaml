# Quilt, pcgen's own model, on the classes and pictures of lshap_shapenet.yaml.
# It is cpu/best_modelnet.yaml scaled up, and has been neither tuned nor run at full length.
seed_everything: 0
task:
  name: single_view
  protocol: dissertation
  loss: {chamfer: 1, chamfer_l1: 0.2, emd: {weight: 0.03, samples: 128}}
model:
  name: quilt
  encoder: {name: vit_small_patch14_dinov2.lvd142m, frozen: all, blocks: 9}
  queries: 64
  width: 256
  depth: 6
data:
  root: data/ShapeNetCore.v2
  categories: [airplane, car, chair]
  batch_size: 64
  image_size: 224
  background: black
  cache_gb: 35
optimizer: {name: muon, lr: 2e-3, betas: [0.9, 0.99], weight_decay: 0.1}
lr_scheduler: {name: one_cycle, warmup: 0.05}
trainer: {max_epochs: 120}
