# PointFlow as an auto-encoder of all ShapeNetCore v2, with its authors' training.
# Published, as quoted in PSG-Net's Table 1: Chamfer x10000 7.54. Its Table 2 quotes an SVM accuracy on
# ModelNet40 of 86.8% (add --task.svm data/ModelNet40).
seed_everything: 0
task: {name: self_reconstruction, protocol: pointflow}
model: {name: pointflow}
data: {root: data/ShapeNetCore.v2.PC15k, batch_size: 16}
optimizer: {name: adam, lr: 2e-3}
lr_scheduler: {name: linear, start: 0.5}
trainer: {max_epochs: 4000}
