# TDPNet on ten ModelNet classes at once: Lin, dissertation, UT Dallas 2022, Tables 3.3, 3.4 and 4.3.
# Published: Chamfer x1000 8.94. For a row of Table 3.1, pass one class, as in --data.categories chair.
# Each of the two phases takes 100 epochs. The data is that of lshap_modelnet.yaml.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: tdpnet, encoder: vgg16_bn.tv_in1k, prototypes: 8, patches_per_prototype: 4}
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
  cache_gb: 15
optimizer: {name: adam, lr: 1e-4, betas: [0.5, 0.999]}
lr_scheduler: {name: steps, factor: 0.5, at: [0.3, 0.6, 0.9]}
trainer: {max_epochs: 200}
