# AttnFold from one picture, on three ModelNet classes: Lin, dissertation, UT Dallas 2022, Table 6.4.
# Published: Chamfer x1000 4.93 on airplanes, 6.29 on beds and 7.25 on chairs. The paper does not say
# whether one model learnt all three. The data is that of lshap_modelnet.yaml.
# The first 50 epochs train the classifier that the consistency loss needs; the paper's 200 follow.
seed_everything: 0
task: {name: single_view, protocol: dissertation, loss: {consistency: {weight: 1, samples: 200}}}
model: {name: attnfold, encoder: resnet18.a1_in1k, patches: 32}
data:
  root: data/ModelNet40
  categories: [airplane, bed, chair]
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
trainer: {max_epochs: 250}
