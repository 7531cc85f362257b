point_encoder: {name: pointnet, width: 32}
prototypes: 2
patches_per_prototype: 2
hidden: [48, 48]
