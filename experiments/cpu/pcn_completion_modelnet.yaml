# PCN at laptop size, on whichever ModelNet classes the data has, scored with half of each shape cropped away.
# PointNet stands in for its own encoder, which has no batch norm and takes longer to learn.
seed_everything: 0
task: {name: completion, partials: crops, difficulty: moderate, input_points: 256}
model:
  name: pcn
  encoder: {name: pointnet, width: 512}
  coarse_points: 512
  grid: 2
  coarse_hidden: [512, 512]
  fine_hidden: [64, 64]
  ramp: [0, 0, 0]
data: {root: data/ModelNet10, categories: all, batch_size: 16}
optimizer: {name: adam, lr: 2e-3}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: 25, max_time: "00:00:05:00", check_val_every_n_epoch: 3}
