# PSG-Net at laptop size, for codes that a linear SVM can classify on ModelNet40.
# Ten minutes are only a pass or two over the data, so the encoder is one whose features separate classes well
# even untrained: a wide, shallow DGCNN, which costs less than the paper's PointNet++. They are the code itself.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: true}
model:
  name: psgnet
  encoder: {name: dgcnn, width: 2048, hidden: [64, 64], neighbours: 16}
  code: null
  generator: [32, 32]
  seed_width: 16
  propagation: 1
data: {root: data/modelnet40_hdf5, batch_size: 16}
optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: -1, max_time: "00:00:10:00"}
