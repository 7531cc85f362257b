# TopNet on PCN's data set, with the training recipe of Tchapmi et al., CVPR 2019.
seed_everything: 0
task: {name: completion, protocol: pcn, mirror: true}
model: {name: topnet, branching: [4, 4, 4, 4, 8, 8]}
data: {root: data/PCN, batch_size: 32}
optimizer: {name: adagrad, lr: 5e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
