"""The modules that `make bench` and `make gpu` run, in the order of their pages."""

PARTS = {
    "cpu": [
        "neighbours",
        "emd",
        "metrics",
        "drawing",
        "training_step",
        "training_memory",
        "epochs",
        "prepare",
        "commands",
    ],
    "cuda": ["gpu", "training_step", "neighbours"],
}
