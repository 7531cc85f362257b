{code: 32, seed_width: 8, generator: [16, 16], propagation: 2}
