"""Scores a trained model on a test split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcgen.data.geometry import Y_UP
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.data.store import Store
from pcgen.errors import PcgenError, some_of
from pcgen.files import new_folder, write_csv, write_text
from pcgen.io import write_image, write_points
from pcgen.report.scores import as_json, scorecard, summary
from pcgen.runs.building import create_task
from pcgen.runs.checkpoint import Checkpoint, load_checkpoint
from pcgen.runs.config import resolve
from pcgen.runs.examples import draw_examples
from pcgen.runs.layers import Config, nested
from pcgen.runs.trainer import create_trainer
from pcgen.tasks import Task

_OPEN = ("data", "task", "trainer")


def evaluate(
    run: str | Path,
    *overrides: Config,
    protocol: str | None = None,
    metrics: str | Sequence[str] | None = None,
) -> dict[str, Any] | None:
    """The scorecard, which is also saved in a new folder beside the checkpoint. Other DDP ranks get None.

    `overrides` may change `data`, `task` and `trainer`. The run's own trainer options do not apply.
    """
    layers = [nested(override) for override in overrides]
    if others := {section for layer in layers for section in layer} - set(_OPEN):
        raise PcgenError(
            "A test takes --data.*, --task.* and --trainer.* options, --protocol and --metrics; "
            f"not --{min(others)}."
        )
    checkpoint = load_checkpoint(run)
    stored = {section: checkpoint.about["config"][section] for section in ("task", "model", "data")}
    if any("root" in layer.get("data", ()) for layer in layers):
        stored["data"] = stored["data"] | {"layout": None}  # It was that of other data.
    config = resolve([stored, *layers])
    config["task"]["protocol"] = protocol or config["task"]["protocol"]
    task = create_task(config, checkpoint.model)
    task.about = checkpoint.about
    task.attach(len(checkpoint.about["categories"]))
    task.objective.load_state_dict(checkpoint.objective)
    task.protocol = task.protocol.with_metrics(metrics)
    trainer = create_trainer(config["trainer"])
    data = task.create_data(DataSettings(**config["data"]))
    seen = _keep_fair(checkpoint, task, data)

    # TF32's rounding depends on the kernel that cuDNN picks, and so on the batch size.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        trainer.test(task, datamodule=data, verbose=False)
    if not trainer.is_global_zero:
        return None
    if not task.scores:
        raise PcgenError("No test batch ran. Raise --trainer.limit_test_batches.")
    folder = new_folder(checkpoint.path.parent / "test" / task.protocol.name)
    card = scorecard(
        task.protocol,
        task.scores["model"],
        **{who: summary(task.protocol, scores) for who, scores in task.scores.items() if who != "model"},
        **{"truth": data.settings.truth, **task.findings},
        task=config["task"],
        checkpoint=str(checkpoint.path),
        data={**config["data"], "fingerprint": data.store.fingerprint},
        notes=_notes(task, data, seen, stored["data"]),
        folder=str(folder),
    )
    write_text(folder / "scores.json", as_json(card))
    write_csv(folder / "shapes.csv", _shape_rows(task, data.store))
    task.save_results(folder)
    _save_examples(task, data, folder, checkpoint.about["up"])
    return card


def _keep_fair(checkpoint: Checkpoint, task: Task, data: ShapeData) -> list[str]:
    """Leave out the test shapes that the run has seen, and give their names."""
    data.require("test")
    seen = data.leave_out("test", set(checkpoint.about["seen_shapes"]))
    if not data.rows("test"):
        raise PcgenError(
            f"This run trained or validated on every test shape in {data.settings.root}. "
            "Test on the split that it was trained with."
        )
    if "label" in task.reads and data.categories != checkpoint.about["categories"]:
        raise PcgenError(
            f"This model reads labels, so test it on {','.join(checkpoint.about['categories'])}."
        )
    return seen


def _notes(task: Task, data: ShapeData, seen: list[str], trained_with: Config) -> list[str]:
    """What a reader must know before comparing these scores."""
    notes = data.notes("test")
    if seen:
        notes.append(f"Left out of the test split, as the run has seen them ({len(seen)}): {some_of(seen)}")
    for option in ("image_size", "background") if "image" in task.reads else ():
        if (value := getattr(data.settings, option)) != trained_with[option]:
            notes.append(f"data.{option} is {value}, but was {trained_with[option]} in training.")
    if (scored := len(task.scores["model"]["shapes"])) < (cases := len(data.evaluation_set("test"))):
        notes.append(f"Only {scored} of the {cases} test cases were scored.")
    if "floor" not in task.scores and "chamfer_l2" in task.protocol.scales:
        notes.append(f"No floor: it needs data with surface_points of {2 * data.points:,}.")
    if "label" in task.reads:
        notes.append("This model is told each shape's true category.")
    return [*notes, *task.test_notes()]


def _shape_rows(task: Task, store: Store) -> list[dict[str, Any]]:
    """A shape that is scored on several inputs has the ids `row + len(store) * case`."""
    shapes = task.scores["model"]["shapes"]
    has_cases = any(scores["id"] >= len(store) for scores in shapes)
    rows = []
    for scores in sorted(shapes, key=lambda scores: scores["id"] % len(store)):
        case, row = divmod(scores.pop("id"), len(store))
        names = {"name": store.names[row], "category": store.categories[row]}
        rows.append(
            {**names, **({"case": case} if has_cases else {}), "protocol": task.protocol.name, **scores}
        )
    return rows


def _save_examples(task: Task, data: ShapeData, folder: Path, up: str) -> None:
    """A contact sheet, and its inputs as files that `pcgen predict` takes."""
    sheet, inputs = draw_examples(task.eval(), data.evaluation_set("test"))
    write_image(folder / "examples.png", sheet)
    for name, source in inputs:
        stem = Path(name).name
        if isinstance(source, np.ndarray):
            write_points(folder / "inputs" / f"{stem}.ply", (source @ Y_UP[up].T).astype(np.float32))
        else:
            write_image(folder / "inputs" / f"{stem}.png", source)
