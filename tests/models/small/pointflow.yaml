{head: [32, 16], hidden: [32, 32], prior_hidden: [16], tolerance: 1.0e-3}
