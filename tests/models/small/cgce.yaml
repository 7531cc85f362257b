code_width: 16
hidden: [64]
points: 256
