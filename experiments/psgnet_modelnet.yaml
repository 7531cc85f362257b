# PSG-Net's codes, classified by a linear SVM on ModelNet40: Yang et al., ICCV 2021, Table 2.
# Published: accuracy 90.9%. The paper gives no number of epochs.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: true}
model: {name: psgnet, encoder: pointnet2, code: 512}
data: {root: data/ModelNet40, batch_size: 32}
optimizer: {name: adam, lr: 5e-5, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 300}
