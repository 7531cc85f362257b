# FoldingNet's codes, classified by a linear SVM on ModelNet40. The training is that of An Tao's port.
# Published, as quoted in PSG-Net's Table 2: accuracy 84.4%.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: true}
model: {name: foldingnet, encoder: foldingnet}
data: {root: data/ModelNet40, batch_size: 16}
optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 278}
