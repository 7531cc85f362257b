{hidden: [64, 64], points: 256}
