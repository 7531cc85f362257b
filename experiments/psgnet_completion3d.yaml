# PSG-Net's decoder on PCN's encoder, on Completion3D: Yang et al., ICCV 2021, Table 3.
# Published: Chamfer 13.29 on the withheld test split. The caption says x1000, but the benchmark's scale
# is x10000. The paper gives no number of epochs, and no size for this code.
seed_everything: 0
task: {name: completion, protocol: completion3d}
model: {name: psgnet, encoder: pcn, code: null}
data: {root: data/Completion3D, batch_size: 32}
optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
