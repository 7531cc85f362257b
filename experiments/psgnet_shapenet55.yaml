# PSG-Net's decoder on PCN's encoder, on ShapeNet-55, with the recipe of psgnet_completion3d.yaml.
seed_everything: 0
task: {name: completion, protocol: shapenet55}
model: {name: psgnet, encoder: pcn, code: null}
data: {root: data/ShapeNet55-34, layout: shapenet55, batch_size: 32}
optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
