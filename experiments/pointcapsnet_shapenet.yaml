# 3D-PointCapsNet as an auto-encoder of all ShapeNetCore v2, with its authors' training for that set.
# Published, as quoted in PSG-Net's Table 2: a linear SVM on its codes of ModelNet40 has accuracy 88.9%.
seed_everything: 0
task: {name: self_reconstruction, protocol: dissertation, svm: data/ModelNet40}
model: {name: pointcapsnet}
data: {root: data/ShapeNetCore.v2.PC15k, batch_size: 8}
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.1, at: [0.0667, 0.1667]}
trainer: {max_epochs: 300}
