patches: 4
hidden: [32, 32]
