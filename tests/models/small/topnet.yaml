branching: [8, 4, 8]
root_hidden: [64]
hidden: [64, 32]
