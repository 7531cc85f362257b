# FSPG at laptop size, on the dissertation's base and novel ModelNet classes.
# Its image-only variant V1 rebuilds no examples, and so gets three times the epochs:
#   --model.class_prior false --model.learnt_primitives false --model.intra_support 0 --trainer.max_epochs 24
seed_everything: 0
task: {name: few_shot, split: modelnet, train_shots: 4, queries: 2, train_episodes: 800, train_points: 512}
model:
  name: fspg
  encoder: resnet18.a1_in1k
  support_encoder: {name: pointnet, width: 256}
  primitives: 4
  patches_per_primitive: 4
  hidden: [128, 128, 64]
  pretrain_share: 0
data: {root: data/modelnet40_hdf5, image_size: 64, batch_size: 16}
optimizer: {name: adamw, lr: 1e-2, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: 8, max_time: "00:00:17:30", check_val_every_n_epoch: 2}
