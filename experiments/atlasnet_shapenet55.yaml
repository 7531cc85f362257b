# AtlasNet's decoder on PCN's encoder, on ShapeNet-55, with the optimiser and schedule of
# AtlasNet's release 2.2. 16 patches divide the benchmark's points evenly.
seed_everything: 0
task: {name: completion, protocol: shapenet55}
model: {name: atlasnet, encoder: pcn, patches: 16}
data: {root: data/ShapeNet55-34, layout: shapenet55, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.1, at: [0.8333]}
trainer: {max_epochs: 120}
