hidden: [48, 48]
