"""The modules that `make bench` and `make gpu` run, in the order of their pages."""

PARTS = {
    "cpu": ["neighbours", "emd", "metrics", "drawing", "training_step", "training_memory"],
    "cuda": ["gpu", "training_step", "neighbours"],
}
