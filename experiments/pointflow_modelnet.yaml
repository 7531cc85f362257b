# PointFlow from one picture, on ten ModelNet classes at once: Lin, dissertation, UT Dallas 2022, Table 3.3.
# Published: Chamfer x1000 14.28 on airplanes and 17.54 on chairs. For Table 3.1, pass one class.
# The dissertation does not say how it was trained, so the optimiser and schedule are its authors'.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: pointflow, encoder: vgg16_bn.tv_in1k}
data:
  root: data/ModelNet40
  categories: [airplane, bathtub, bed, chair, desk, dresser, monitor, sofa, table, toilet]
  batch_size: 16
  image_size: 224
  background: black
  truth: farthest
  surface_points: 16384
  rotation: 1.5
  jitter: 0.02
  cache_gb: 15
optimizer: {name: adam, lr: 2e-3}
lr_scheduler: {name: linear, start: 0.5}
trainer: {max_epochs: 4000}
