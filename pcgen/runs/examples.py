"""Pictures of what a model makes of a few fixed shapes."""

import torch
from PIL import Image
from torch.utils.data import default_collate

from pcgen.data.dataset import EvaluationSet
from pcgen.data.geometry import cameras
from pcgen.report.pictures import Tile, contact_sheet
from pcgen.tasks import Task

_COUNT = 10


@torch.no_grad()
def draw_examples(task: Task, shapes: EvaluationSet) -> tuple[Image.Image, list[tuple[str, Tile]]]:
    """A contact sheet that takes the categories in turn, and each column's category and input."""
    turn = {index: index - shapes.labels.index(label) for index, label in enumerate(shapes.labels)}
    picks = sorted(sorted(turn, key=turn.__getitem__)[:_COUNT])
    batch = default_collate([shapes[index] for index in picks])
    on_device = {key: value.to(task.device) for key, value in batch.items()}
    inputs = task.inputs({**on_device, "truth": on_device["truth"].to(task.dtype)})
    outputs = task.model(inputs).points.float().cpu().numpy()
    sources: list[Tile]
    if inputs.points is not None:
        sources = list(inputs.points.float().cpu().numpy())
    else:
        sources = [Image.fromarray(image[0].numpy()) for image in batch["image"]]
    rows = {"input": sources, "output": list(outputs), "truth": list(batch["truth"].numpy())}
    store = shapes.store
    sheet = contact_sheet(rows, [store.names[row] for row in batch["row"]], cameras()[batch["view"].tolist()])
    return sheet, [(store.names[row], source) for row, source in zip(batch["row"], sources, strict=True)]
