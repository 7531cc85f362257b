"""A folder of example shapes, as the support set of a class that the model never saw."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pcgen.data.framing import Framing, as_model_input
from pcgen.data.layouts.own import OwnData
from pcgen.data.records import Recipe, Record, Skipped, make_record, unpack_view
from pcgen.data.sources import list_files
from pcgen.errors import PcgenError
from pcgen.losses import WeightedTerms
from pcgen.model import Inputs
from pcgen.nn.adaptation import Adaptation
from pcgen.registry import LOSSES
from pcgen.runs.checkpoint import Checkpoint, require_plugins
from pcgen.runs.queries import About, input_up_axis

MAX_EXAMPLES = 128


@contextmanager
def supported(
    checkpoint: Checkpoint, folder: Path, up: str | None, device: torch.device
) -> Iterator[Callable[[Inputs], Inputs]]:
    """Readies the model as a test does for a novel class. Gives a function that completes inputs."""
    model, about, task = checkpoint.model, checkpoint.about, checkpoint.about["config"]["task"]
    adaptation = Adaptation(task.get("finetune", False), task.get("adapt_steps"), task.get("adapt_lr"))
    reads, studies = model.required_inputs(), adaptation.needs_pictures(model)
    if "image" not in reads or not ("support" in reads or studies):
        raise PcgenError(
            "This model makes no use of example shapes. Drop --support, or train with --task.name few_shot "
            "a model that reads a support set, or any other with --task.finetune true."
        )
    records = _read(folder, about, up, about["image"]["size"] if studies else 0)
    clouds = [np.resize(np.frombuffer(record.points[0], "<f4"), (about["points"], 3)) for record in records]
    support = Inputs(
        _pictures(records, Framing(**about["image"])).to(device) if studies else None,
        torch.from_numpy(np.stack(clouds)).to(device),
        num_points=task.get("train_points") or about["points"],
    )
    with adaptation(model, support, _objective(checkpoint).to(device), len(about["categories"])) as complete:
        yield complete


def _read(folder: Path, about: About, up: str | None, image_size: int) -> list[Record]:
    """They are laid out, sampled and rendered like a user's own training data."""
    with tempfile.TemporaryDirectory() as scratch:
        files = list_files(folder.absolute(), OwnData.suffixes, Path(scratch)) if folder.exists() else []
        shapes = list(OwnData().find(files))
        if not 0 < len(shapes) <= MAX_EXAMPLES:
            raise PcgenError(
                f"{folder}: --support needs 1 to {MAX_EXAMPLES} clouds or meshes of one class, "
                f"but {len(shapes):,} are there."
            )
        records = []
        for shape in shapes:
            assert shape.file
            placed = replace(shape, split="train", up=input_up_axis(about, up, shape.file.path.suffix))
            record = make_record(placed, Recipe(image_size, about["points"], 0, renders=not shape.images))
            if isinstance(record, Skipped):
                raise PcgenError(record.reason)
            records.append(record)
    return records


def _pictures(records: list[Record], framing: Framing) -> torch.Tensor:
    """One of each shape, going round the views."""
    packed = (record.views[place % len(record.views)] for place, record in enumerate(records))
    framed = (torch.from_numpy(framing(unpack_view(view, framing.framing))) for view in packed)
    return torch.cat([as_model_input(pixels[None], framing.grey) for pixels in framed])


def _objective(checkpoint: Checkpoint) -> WeightedTerms:
    require_plugins(checkpoint.about, LOSSES)
    objective = WeightedTerms.of_task(checkpoint.about["config"]["task"].get("loss"))
    for term in objective.terms():
        term.attach(checkpoint.model, len(checkpoint.about["categories"]))
    objective.load_state_dict(checkpoint.objective)
    return objective.eval()
