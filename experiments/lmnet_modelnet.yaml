# LMNet on ModelNet's base and novel classes: Lin, dissertation, UT Dallas 2022, Tables 5.1 and 5.2.
# Published on the novel classes at K = 32, x100: Chamfer 10.78 zero-shot and 10.42 fine-tuned, EMD 7.87 and 7.73.
# The dissertation gives it no schedule, so this is its authors': 500 epochs, then 50 of latent matching.
seed_everything: 0
task: {name: few_shot, split: modelnet, queries: 1, train_episodes: 4500}
model: {name: lmnet, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ModelNet40
  batch_size: 32
  image_size: 224
  background: black
  truth: farthest
  surface_points: 16384
  rotation: 1.5
  jitter: 0.02
  cache_gb: 15
optimizer: {name: adam, lr: 5e-5}
lr_scheduler: {name: constant}
trainer: {max_epochs: 550}
