# Zero-shot AtlasNet at laptop size, with the encoder and patches of fspg_modelnet.yaml, on as many pictures.
# To fine-tune it on each support set: pcgen test RUN --task.finetune true --task.shots 32.
seed_everything: 0
task: {name: few_shot, split: modelnet, queries: 2, train_episodes: 800, train_points: 512}
model: {name: atlasnet, encoder: resnet18.a1_in1k, patches: 16, hidden: [128, 128, 64]}
data: {root: data/modelnet40_hdf5, image_size: 64, batch_size: 16}
optimizer: {name: adamw, lr: 1e-2, weight_decay: 0.05}
lr_scheduler: {name: one_cycle}
trainer: {max_epochs: 24, max_time: "00:00:17:30", check_val_every_n_epoch: 6}
