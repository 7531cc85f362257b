"""Runs of any model, after a few steps."""

from pcgen.runs.fit import fit
from tests.support import QUICKSTART, TINY, small_arguments

POINT_ENCODER = {"name": "pointnet", "width": 32}
IMAGE_ENCODER = {"name": "test_resnet", "pretrained": False}
EPISODES = {
    "name": "few_shot",
    "protocol": "few_shot",
    "novel": "lamp",
    "train_shots": 2,
    "queries": 2,
    "shots": 1,
}


def tiny_run(folder, name, task, encoder, **arguments):
    """It makes 256 points."""
    layer = {
        "task": task,
        "model": {"name": name, **small_arguments(name), "encoder": encoder, **arguments},
        "data": {"image_size": 32, "surface_points": 256},
        "trainer": {"max_steps": 4, "max_epochs": 1, "limit_val_batches": 1},
    }
    return fit(QUICKSTART, TINY, layer, run_dir=folder / name)
