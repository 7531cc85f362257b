# Quilt, pcgen's own model, at laptop size, on whichever ModelNet classes the data has.
seed_everything: 0
task:
  name: single_view
  protocol: dissertation
  train_points: 1024
  loss: {chamfer: 1, chamfer_l1: 0.2, emd: {weight: 0.03, samples: 128}}
model:
  name: quilt
  encoder: {name: vit_small_patch14_dinov2.lvd142m, frozen: all, blocks: 9}
data: {root: data/ModelNet10, categories: all, image_size: 112, batch_size: 32}
optimizer: {name: muon, lr: 4e-3, betas: [0.9, 0.99], weight_decay: 0.1}
lr_scheduler: {name: one_cycle, warmup: 0.05}
trainer: {max_epochs: 80, max_time: "00:00:24:00", check_val_every_n_epoch: 2}
