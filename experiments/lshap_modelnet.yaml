# L-SHAP on ten ModelNet classes at once: Lin, dissertation, UT Dallas 2022, Table 4.3.
# Published: Chamfer x1000 7.97. For a row of Table 4.1, pass one class, as in --data.categories chair.
# The classes include airplane, so they need ModelNet40. The paper took its views from MVCNN and a random
# 80/20 split; here pcgen renders the views, and the split is the official one.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: lshap, encoder: vgg16_bn.tv_in1k, primitives: 8}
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
optimizer: {name: adam, lr: 1e-3}
lr_scheduler: {name: constant}
trainer: {max_epochs: 200}
