{points: 256, channels: [16, 16], hidden: [64]}
