# AtlasNet's decoder on PCN's encoder, on Completion3D, with the optimiser and schedule of
# AtlasNet's release 2.2. 16 patches divide the benchmark's points evenly.
# Published: Chamfer x10000 17.77 on the withheld test split (PSG-Net's Table 3).
seed_everything: 0
task: {name: completion, protocol: completion3d, mirror: true}
model: {name: atlasnet, encoder: pcn, patches: 16}
data: {root: data/Completion3D, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.1, at: [0.8333]}
trainer: {max_epochs: 120}
