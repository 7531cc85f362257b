# PointFCAE as an auto-encoder on PointDA-10: Lin, dissertation, UT Dallas 2022, Tables 6.1 to 6.3.
# Published: Chamfer x1000 10.18 on ModelNet; 6.05 with --data.root data/PointDA_data/shapenet,
# and 14.68 with --data.root data/PointDA_data/scannet.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation}
model: {name: pointfcae}
data: {root: data/PointDA_data/modelnet, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 200}
