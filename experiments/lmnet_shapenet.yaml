# LMNet on ShapeNet's base and novel classes: Lin, dissertation, UT Dallas 2022, Tables 5.1 and 5.2.
# Published on the novel classes at K = 32, x100: Chamfer 5.26 zero-shot and 7.39 fine-tuned, EMD 7.08 and 6.62.
# The dissertation gives it no schedule, so this is its authors': 500 epochs, then 50 of latent matching.
seed_everything: 0
task: {name: few_shot, split: shapenet, queries: 1, train_episodes: 13000}
model: {name: lmnet, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ShapeNetCore.v2
  batch_size: 32
  image_size: 224
  background: black
  rotation: 1.5
  jitter: 0.02
  cache_gb: 30
optimizer: {name: adam, lr: 5e-5}
lr_scheduler: {name: constant}
trainer: {max_epochs: 550}
