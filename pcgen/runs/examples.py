"""Pictures of what a model makes of a few fixed shapes."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import default_collate

from pcgen.data.dataset import EvaluationSet
from pcgen.data.geometry import OBLIQUE_VIEW, VIEWS, cameras
from pcgen.report.pictures import Tile, as_picture, contact_sheet, in_turn
from pcgen.tasks import Task

_COUNT = 10


class Examples(NamedTuple):
    names: list[str]
    rows: dict[str, list[Tile]]  # Each shape's input, output and truth, in one frame
    sources: list[Tile]  # The inputs as the model takes them
    views: np.ndarray


def draw_examples(task: Task, shapes: EvaluationSet) -> tuple[Image.Image, list[tuple[str, Tile]]]:
    """A contact sheet, and each column's name and input."""
    names, rows, sources, views = make_examples(task, shapes, _COUNT)
    views = views % VIEWS if shapes.images else np.full_like(views, OBLIQUE_VIEW)
    return contact_sheet(rows, names, cameras()[views]), list(zip(names, sources, strict=True))


@torch.no_grad()
def make_examples(task: Task, shapes: EvaluationSet, count: int) -> Examples:
    """Of the first shapes, taking the categories in turn."""
    batch = default_collate([shapes[index] for index in in_turn(shapes.labels, count)])
    on_device = {
        key: value.to(task.device, task.dtype if value.is_floating_point() else None)
        for key, value in batch.items()
    }
    sources: list[Tile]
    if "image" in batch:
        shown = sources = [as_picture(image.numpy()) for image in batch["image"]]
    else:
        points = task.source_input(on_device)
        shown, sources = _clouds(task.placed(points, on_device)), _clouds(points)
    rows = {"input": shown, "output": _clouds(task.generate(on_device))}
    if "truth" in batch:
        rows["truth"] = _clouds(batch["truth"])
    names = [shapes.store.names[row] for row in batch["row"]]
    return Examples(names, rows, sources, batch["view"].numpy())


def _clouds(points: Tensor) -> list[Tile]:
    return list(points.float().cpu().numpy())
