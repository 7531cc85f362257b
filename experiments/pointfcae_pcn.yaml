# Completion3D's fully connected baseline on PCN's data set, with TopNet's optimiser and schedule.
seed_everything: 0
task: {name: completion, protocol: pcn, loss: {chamfer: 0, chamfer_l1: 1}, mirror: true}
model: {name: pointfcae, encoder: {name: pointnet, head: [1024]}, points: 16384}
data: {root: data/PCN, batch_size: 32}
optimizer: {name: adagrad, lr: 5e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
