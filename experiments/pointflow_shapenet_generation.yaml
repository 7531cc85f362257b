# PointFlow as a generator of new shapes (Yang et al., ICCV 2019), with its authors' training.
# They train one generator for each of airplane, car and chair. `pcgen test` adds MMD, coverage and 1-NNA.
# It measures them in each shape's unit ball, so they cannot be set beside that paper's.
seed_everything: 0
task: {name: self_reconstruction, protocol: pointflow}
model: {name: pointflow, generative: true}
data: {root: data/ShapeNetCore.v2.PC15k, categories: [airplane], batch_size: 16}
optimizer: {name: adam, lr: 2e-3}
lr_scheduler: {name: linear, start: 0.5}
trainer: {max_epochs: 4000}
