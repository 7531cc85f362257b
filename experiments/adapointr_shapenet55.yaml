# AdaPoinTr on ShapeNet-55, with the training recipe of Yu et al., TPAMI 2023.
# Published: Chamfer x1000 0.81 (--task.difficulty simple 0.50, moderate 0.69, hard 1.24).
# Its authors choose a checkpoint on the test split. Here the validation split chooses.
seed_everything: 0
task: {name: completion, protocol: shapenet55, loss: {chamfer: 0, chamfer_l1: 1}}
model: {name: adapointr, patch_points: 16}
data: {root: data/ShapeNet55-34, layout: shapenet55, batch_size: 48}
optimizer: {name: adamw, lr: 1e-4, weight_decay: 5e-4}
lr_scheduler: {name: steps, factor: 0.9, every: 0.035, floor: 0.02}
trainer: {max_epochs: 600, gradient_clip_val: 10}
