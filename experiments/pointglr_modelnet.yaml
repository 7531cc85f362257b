# PointGLR (Rao et al., CVPR 2020) on ModelNet40: the control in Table 6 of Yang et al., ICCV 2021.
# Published there: accuracy 92.22%, and 92.59% with PSG-Net's decoder: --model.name psgnet --model.code null.
# The authors' code reads 1,024 points, scales and shifts them at random, and keeps the epoch with the best
# test accuracy. Here the input is the protocol's 2,048 points as they are, and validation picks the epoch.
seed_everything: 0
task:
  name: self_reconstruction
  protocol: dissertation
  loss: {chamfer: 0, chamfer_l1: 2, pointglr: 1}
  train_points: 1024
  svm: true
model: {name: foldingnet, encoder: pointglr}
data: {root: data/ModelNet40, batch_size: 22}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.7, every: 0.105, floor: 0.01}
trainer: {max_epochs: 200}
