point_encoder: {name: pointnet, width: 8}
hidden: [64, 64]
points: 256
pretrain_share: 0.5
pretrain_lr: 3.0e-3
