{capsules: 2, capsule_width: 64, patches: 32, hidden: [32]}
