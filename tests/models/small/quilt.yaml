queries: 8
width: 32
depth: 1
tokens: 32
