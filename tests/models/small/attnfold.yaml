patches: 4
width: 32
key_width: 8
hidden: [32]
