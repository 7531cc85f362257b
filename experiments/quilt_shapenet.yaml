# Quilt, pcgen's own model, on the classes of lshap_shapenet.yaml.
# It is cpu/best_modelnet.yaml scaled up, and has been neither tuned nor run at full length.
# There are five times the shapes, whose meshes are large, so it does without data.stretch.
seed_everything: 0
task:
  name: single_view
  protocol: dissertation
  loss: {chamfer: 1, chamfer_l1: 0.2, emd: {weight: 0.03, samples: 128}}
model:
  name: quilt
  encoder: {name: small_cnn, width: 256, channels: 64, blocks: 2, size: 128}
  queries: 64
  width: 192
  depth: 4
data:
  root: data/ShapeNetCore.v2
  categories: [airplane, car, chair]
  batch_size: 64
  image_size: 128
optimizer: {name: muon, lr: 3e-3, betas: [0.9, 0.99], weight_decay: 0.1}
lr_scheduler: {name: one_cycle, warmup: 0.03}
trainer: {max_epochs: 200}
