# Quilt, pcgen's own model, at laptop size, on whichever ModelNet classes the data has.
# The clock drives its schedule, so --trainer.max_time is all that a longer or shorter run needs.
seed_everything: 0
task:
  name: single_view
  protocol: dissertation
  train_points: 1024
  loss: {chamfer: 1, chamfer_l1: 0.2, emd: {weight: 0.03, samples: 128}}
model: {name: quilt, encoder: small_cnn}
data: {root: data/ModelNet10, categories: all, image_size: 64, batch_size: 32, stretch: 0.3}
optimizer: {name: muon, lr: 5e-3, betas: [0.9, 0.99], weight_decay: 0.1}
lr_scheduler: {name: one_cycle, warmup: 0.03}
trainer: {max_epochs: -1, max_time: "00:00:25:00", check_val_every_n_epoch: 2}
