factors: [2, 2]
seeds: 32
width: 16
