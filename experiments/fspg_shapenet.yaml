# FSPG on ShapeNet's eight base and five novel classes: Lin, dissertation, UT Dallas 2022, Tables 5.1 and 5.2.
# Published on the novel classes at K = 32, x100: Chamfer 3.13, EMD 1.62. The paper's "monitor" is display.
# Chamfer of the baselines that override it, zero-shot and fine-tuned: PSGN 7.38, 6.70; AtlasNet 18.77, 18.52.
# Of the epochs, 150 pretrain the support encoder; the rate then halves every 300 of the other 1,000.
# The paper's step is one episode. Here it is four, so that batch norm sees several classes.
seed_everything: 0
task: {name: few_shot, split: shapenet, train_shots: 32, queries: 5, train_episodes: 100}
model: {name: fspg, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ShapeNetCore.v2
  batch_size: 20
  image_size: 224
  background: black
  rotation: 1.5
  jitter: 0.02
  cache_gb: 30
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.5, every: 0.3}
trainer: {max_epochs: 1150, check_val_every_n_epoch: 10}
