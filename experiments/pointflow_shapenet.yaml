# PointFlow from one picture, on one ShapeNet class: Lin, dissertation, UT Dallas 2022, Table 3.2.
# Published: Chamfer x1000 4.12 on airplanes. For another row, pass its class, as in --data.categories chair.
# The dissertation does not say how it was trained, so the optimiser and schedule are its authors'.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: pointflow, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ShapeNetCore.v2
  categories: [airplane]
  batch_size: 16
  image_size: 224
  background: black
  truth: uniform
  rotation: 1.5
  jitter: 0.02
  cache_gb: 30
optimizer: {name: adam, lr: 2e-3}
lr_scheduler: {name: linear, start: 0.5}
trainer: {max_epochs: 4000}
