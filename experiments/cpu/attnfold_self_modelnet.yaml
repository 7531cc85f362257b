# AttnFold at laptop size, rebuilding ModelNet40's clouds. A test also classifies its codes.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: true}
model: {name: attnfold, encoder: {name: pointnet, width: 512}, patches: 16, width: 64, hidden: [128, 64]}
data: {root: data/modelnet40_hdf5, batch_size: 32}
optimizer: {name: adamw, lr: 5e-3, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: -1, max_time: "00:00:10:00"}
