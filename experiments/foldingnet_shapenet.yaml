# FoldingNet on three ShapeNet classes at once: Lin, dissertation, UT Dallas 2022, Table 4.4.
# Published: Chamfer x1000 6.19. For Table 4.2, pass one class, as in --data.categories chair.
# The data and training are those of lshap_shapenet.yaml, as the dissertation gives none for its baselines.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: foldingnet, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ShapeNetCore.v2
  categories: [airplane, car, chair]
  batch_size: 32
  image_size: 224
  background: black
  truth: uniform
  rotation: 1.5
  jitter: 0.02
  cache_gb: 30
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 200}
