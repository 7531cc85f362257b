# Wallace on ModelNet's base and novel classes: Lin, dissertation, UT Dallas 2022, Tables 5.1 and 5.2.
# Published on the novel classes at K = 32, x100: Chamfer 14.16, EMD 9.62.
# The dissertation gives it no schedule, so this is FSPG's.
seed_everything: 0
task: {name: few_shot, split: modelnet, train_shots: 32, queries: 5, train_episodes: 100}
model: {name: wallace, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ModelNet40
  batch_size: 20
  image_size: 224
  background: black
  truth: farthest
  surface_points: 16384
  rotation: 1.5
  jitter: 0.02
  cache_gb: 15
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: steps, factor: 0.5, every: 0.3}
trainer: {max_epochs: 1000, check_val_every_n_epoch: 10}
