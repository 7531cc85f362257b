# FoldingNet as an auto-encoder on PointDA-10: Lin, dissertation, UT Dallas 2022, Tables 6.1 to 6.3.
# Published: Chamfer x1000 10.62 on ModelNet; 3.86 with --data.root data/PointDA_data/shapenet,
# and 31.84 with --data.root data/PointDA_data/scannet.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation}
model: {name: foldingnet, encoder: pointnet}
data: {root: data/PointDA_data/modelnet, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 200}
