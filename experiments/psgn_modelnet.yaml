# PSGN on ten ModelNet classes at once: Lin, dissertation, UT Dallas 2022, Tables 3.3 and 4.3.
# Published: Chamfer x1000 27.14. For Tables 3.1 and 4.1, pass one class, as in --data.categories chair.
# The data and training are those of lshap_modelnet.yaml, as the dissertation gives none for its baselines.
# PSGN's authors trained at a rate of 3e-5. Noisy pixels leave nothing to cache.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: psgn, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ModelNet40
  categories: [airplane, bathtub, bed, chair, desk, dresser, monitor, sofa, table, toilet]
  batch_size: 32
  image_size: 224
  background: black
  truth: farthest
  surface_points: 16384
  rotation: 1.5
  jitter: 0.02
  cache_gb: 0
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 200}
