support_encoder: {name: pointnet, width: 32}
hidden: [64, 64]
