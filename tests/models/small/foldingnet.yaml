hidden: [96, 96]
