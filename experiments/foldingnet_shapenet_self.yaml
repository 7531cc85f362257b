# FoldingNet as an auto-encoder of all ShapeNetCore v2. The training is that of An Tao's port.
# Published, as quoted in PSG-Net's Table 2: a linear SVM on its codes of ModelNet40 has accuracy 88.4%.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: data/ModelNet40}
model: {name: foldingnet, encoder: foldingnet}
data: {root: data/ShapeNetCore.v2.PC15k, batch_size: 16}
optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-6}
lr_scheduler: {name: constant}
trainer: {max_epochs: 278}
