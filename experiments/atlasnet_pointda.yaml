# AtlasNet as an auto-encoder on PointDA-10: Lin, dissertation, UT Dallas 2022, Tables 6.1 to 6.3.
# Published: Chamfer x1000 3.68 on ModelNet; 3.37 with --data.root data/PointDA_data/shapenet,
# and 3.60 with --data.root data/PointDA_data/scannet.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation}
model: {name: atlasnet, encoder: pointnet, patches: 32}
data: {root: data/PointDA_data/modelnet, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 200}
