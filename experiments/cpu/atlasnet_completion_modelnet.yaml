# AtlasNet at laptop size, on whichever ModelNet classes the data has, with half of each shape cropped away.
seed_everything: 0
task: {name: completion, partials: crops, difficulty: moderate, input_points: 256, train_points: 512}
model: {name: atlasnet, encoder: {name: pointnet, width: 512}, patches: 16, hidden: [128, 128, 64]}
data: {root: data/ModelNet10, categories: all, batch_size: 16}
optimizer: {name: adamw, lr: 1e-2, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: 60, max_time: "00:00:17:30", check_val_every_n_epoch: 5}
