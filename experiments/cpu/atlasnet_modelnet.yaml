# AtlasNet at laptop size, with the encoder, patches and budget of lshap_modelnet.yaml beside it.
seed_everything: 0
task: {name: single_view, protocol: dissertation, train_points: 1024}
model: {name: atlasnet, encoder: resnet18.a1_in1k, patches: 32, hidden: [128, 128, 64]}
data: {root: data/ModelNet10, categories: all, image_size: 128, batch_size: 32}
optimizer: {name: adamw, lr: 1e-2, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: 30, max_time: "00:00:17:30", check_val_every_n_epoch: 2}
