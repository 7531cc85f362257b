"""Pictures of what a model makes of a few fixed shapes."""

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import default_collate

from pcgen.data.dataset import EvaluationSet
from pcgen.data.geometry import VIEWS, cameras
from pcgen.report.pictures import Tile, as_picture, contact_sheet, in_turn
from pcgen.tasks import Task

_COUNT = 10


@torch.no_grad()
def draw_examples(task: Task, shapes: EvaluationSet) -> tuple[Image.Image, list[tuple[str, Tile]]]:
    """A contact sheet that takes the categories in turn, and each column's category and input."""
    batch = default_collate([shapes[index] for index in in_turn(shapes.labels, _COUNT)])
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
    sheet = contact_sheet(rows, names, cameras()[batch["view"].numpy() % VIEWS])
    return sheet, list(zip(names, sources, strict=True))


def _clouds(points: Tensor) -> list[Tile]:
    return list(points.float().cpu().numpy())
