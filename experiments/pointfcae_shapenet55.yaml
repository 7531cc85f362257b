# Completion3D's fully connected baseline on ShapeNet-55, with TopNet's optimiser and schedule.
seed_everything: 0
task: {name: completion, protocol: shapenet55}
model: {name: pointfcae, encoder: {name: pointnet, head: [1024]}, points: 8192}
data: {root: data/ShapeNet55-34, layout: shapenet55, batch_size: 32}
optimizer: {name: adagrad, lr: 5e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
