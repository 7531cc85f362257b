coarse_points: 64
grid: 2
coarse_hidden: [128]
fine_hidden: [32, 32]
ramp: [10, 20, 50]
