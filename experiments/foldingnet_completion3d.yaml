# FoldingNet's decoder on PCN's encoder, on Completion3D: a baseline of Yuan et al., 3DV 2018,
# with PCN's training recipe.
# Published: Chamfer x10000 19.07 on the withheld test split (PSG-Net's Table 3).
seed_everything: 0
task: {name: completion, protocol: completion3d, loss: {chamfer: 0, chamfer_l1: 1}}
model: {name: foldingnet, encoder: pcn, extent: 0.5}
data: {root: data/Completion3D, batch_size: 32}
optimizer: {name: adam, lr: 1e-4}
lr_scheduler: {name: steps, factor: 0.7, every: 0.1667, floor: 0.01}
trainer: {max_steps: 300000, max_epochs: -1}
