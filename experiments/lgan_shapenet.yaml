# L-GAN's auto-encoder (Achlioptas et al., ICML 2018) on all ShapeNetCore v2, with its authors' training for
# one class. For classifying they train twice as long on turned shapes, as docs/papers.md does.
# Published, as quoted in PSG-Net's Table 1: Chamfer x10000 7.07. Its Table 2 quotes SVM accuracies on
# ModelNet40 of 85.7% and, when trained on ModelNet40 itself, 87.3%.
seed_everything: 0
task: {name: self_reconstruction, protocol: pointflow}
model:
  name: pointfcae
  encoder: {name: pointnet, hidden: [64, 128, 128, 256], width: 128, relu: true}
  hidden: [256, 256]
  norm: false
  tanh: false
data: {root: data/ShapeNetCore.v2.PC15k, batch_size: 50}
optimizer: {name: adam, lr: 5e-4}
lr_scheduler: {name: constant}
trainer: {max_epochs: 500}
