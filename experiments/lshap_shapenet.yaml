# L-SHAP on three ShapeNet classes at once: Lin, dissertation, UT Dallas 2022, Table 4.4.
# Published: Chamfer x1000 5.54. For a column of Table 4.2, pass one class, as in --data.categories chair.
# The paper's split is a random 80/20. Here it is 80/20 by name, or the official one if all.csv is there.
# Its views were cropped from larger renders; here the unit ball fills the frame.
seed_everything: 0
task: {name: single_view, protocol: dissertation}
model: {name: lshap, encoder: vgg16_bn.tv_in1k, primitives: 8}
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
