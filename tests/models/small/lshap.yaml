primitives: 2
patches_per_primitive: 2
hidden: [32, 32]
