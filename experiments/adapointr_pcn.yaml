# AdaPoinTr on PCN's data set, with the training recipe of Yu et al., TPAMI 2023.
# Published: Chamfer-L1 x1000 6.53.
# Its authors choose a checkpoint on the test split. Here the validation split chooses.
seed_everything: 0
task: {name: completion, protocol: pcn, loss: {chamfer: 0, chamfer_l1: 1}, mirror: true}
model: {name: adapointr}
data: {root: data/PCN, batch_size: 16}
optimizer: {name: adamw, lr: 1e-4, weight_decay: 5e-4}
lr_scheduler: {name: steps, factor: 0.9, every: 0.035, floor: 0.02}
trainer: {max_epochs: 600, gradient_clip_val: 10}
