{head: [64], hidden: [24, 24], prior_hidden: [16], tolerance: 1.0e-3}
