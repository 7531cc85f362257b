# AdaPoinTr on Completion3D, with the PCN recipe of Yu et al., TPAMI 2023.
seed_everything: 0
task: {name: completion, protocol: completion3d, loss: {chamfer: 0, chamfer_l1: 1}, mirror: true}
model: {name: adapointr, patch_points: 4}
data: {root: data/Completion3D, batch_size: 16}
optimizer: {name: adamw, lr: 1e-4, weight_decay: 5e-4}
lr_scheduler: {name: steps, factor: 0.9, every: 0.035, floor: 0.02}
trainer: {max_epochs: 600, gradient_clip_val: 10}
