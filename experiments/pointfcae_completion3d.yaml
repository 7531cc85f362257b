# Completion3D's fully connected baseline on Completion3D, with TopNet's optimiser and schedule.
# Published: Chamfer x10000 16.88 on the withheld test split (PSG-Net's Table 3).
seed_everything: 0
task: {name: completion, protocol: completion3d, mirror: true}
model: {name: pointfcae, encoder: {name: pointnet, head: [1024]}}
data: {root: data/Completion3D, batch_size: 32}
optimizer: {name: adagrad, lr: 5e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
