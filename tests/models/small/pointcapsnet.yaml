{capsules: 8, capsule_width: 16, patches: 4, hidden: [32, 16]}
