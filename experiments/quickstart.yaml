# A small L-SHAP learns generated furniture from pictures, from scratch. It needs no download.
seed_everything: 0
task: {name: single_view, protocol: dissertation, train_points: 1024}
model:
  name: lshap
  encoder: {name: test_resnet, pretrained: false}
  primitives: 4
  hidden: [64, 64]
data: {root: "procedural:150", image_size: 64, batch_size: 16}
optimizer: {name: adam, lr: 5e-3}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: 24, max_time: "00:00:02:00", check_val_every_n_epoch: 3}
