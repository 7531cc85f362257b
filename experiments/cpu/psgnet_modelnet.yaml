# PSG-Net at laptop size, for codes that a linear SVM can classify on ModelNet40.
# Ten minutes are a few passes over the data, so most of the time goes to an encoder that sees neighbourhoods,
# and the code is its pooled features themselves. A small DGCNN costs less than the paper's PointNet++.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: true}
model:
  name: psgnet
  encoder: {name: dgcnn, width: 1024, hidden: [64, 64, 128], neighbours: 16}
  code: null
  generator: [64, 32]
  seed_width: 16
  propagation: 1
data: {root: data/modelnet40_hdf5, batch_size: 16}
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: -1, max_time: "00:00:10:00"}
