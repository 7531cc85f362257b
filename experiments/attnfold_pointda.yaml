# AttnFold as an auto-encoder on PointDA-10: Lin, dissertation, UT Dallas 2022, Tables 6.1 to 6.3.
# Published: Chamfer x1000 3.59 on ModelNet; 2.33 with --data.root data/PointDA_data/shapenet,
# and 3.69 with --data.root data/PointDA_data/scannet.
# The first 50 epochs train the classifier that the consistency loss needs; the paper's 200 follow.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, loss: {consistency: {weight: 1, samples: 200}}}
model: {name: attnfold, encoder: pointnet, patches: 32}
data: {root: data/PointDA_data/modelnet, batch_size: 32}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 250}
