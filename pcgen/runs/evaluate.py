"""Scores a trained model on a test split."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcgen.data.geometry import Y_UP
from pcgen.data.module import ShapeData
from pcgen.data.store import Store
from pcgen.errors import PcgenError, some_of
from pcgen.files import digest, file_digest, new_folder, write_csv, write_text
from pcgen.io import write_image, write_points
from pcgen.report.results import CARD_VERSION, SCORES, SHAPES
from pcgen.report.scores import as_json, scorecard, summary
from pcgen.runs.examples import draw_examples
from pcgen.runs.layers import Config
from pcgen.runs.memory import keep_freed_memory
from pcgen.runs.tracking import track_test
from pcgen.runs.trainer import create_trainer
from pcgen.runs.trial import Trial, open_trial
from pcgen.tasks import Task


def evaluate(
    run: str | Path,
    *overrides: Config,
    protocol: str | None = None,
    metrics: str | Sequence[str] | None = None,
) -> dict[str, Any] | None:
    """The scorecard, which is also saved in a new folder beside the checkpoint. Other DDP ranks get None.

    `overrides` may change `data`, `task`, `trainer` and `wandb`. The run's own last two do not apply.
    """
    trial = open_trial(run, *overrides, {"task": {"protocol": protocol} if protocol else {}})
    checkpoint, config, task, data = trial.checkpoint, trial.config, trial.task, trial.data
    if not os.access(home := checkpoint.path.parent, os.W_OK):
        raise PcgenError(f"{home} is read-only, so a test cannot be saved there. Copy it, and use the copy.")
    task.protocol = task.protocol.with_metrics(metrics)
    trainer = create_trainer(config["trainer"])
    keep_freed_memory()

    # TF32's rounding depends on the kernel that cuDNN picks, and so on the batch size.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        trainer.test(task, datamodule=data, verbose=False)
    if not trainer.is_global_zero:
        return None
    if not task.scores:
        raise PcgenError("No test batch ran. Raise --trainer.limit_test_batches.")
    folder = new_folder(home / "test" / task.protocol.name)
    card = scorecard(
        task.protocol,
        task.scores["model"],
        **{who: summary(task.protocol, scores) for who, scores in task.scores.items() if who != "model"},
        **{"truth": data.settings.truth, **task.findings},
        task=config["task"],
        checkpoint=str(checkpoint.path),
        data={**config["data"], "fingerprint": data.store.fingerprint},
        notes=_notes(task, data, trial.seen, checkpoint.about["config"]["data"]),
        **_for_comparing(trial),
        folder=str(folder),
    )
    write_csv(folder / SHAPES, _shape_rows(task, data.store))
    write_text(folder / SCORES, as_json(card))
    task.save_results(folder)
    _save_examples(task, data, folder, checkpoint.about["up"])
    track_test(checkpoint, card, config["wandb"])
    return card


def _for_comparing(trial: Trial) -> dict[str, Any]:
    """What tells whether two tests may be ranked together, and whether they are of one recipe."""
    task, store, about = trial.task, trial.data.store, trial.checkpoint.about
    scored = defaultdict(list)
    for shape in task.scores["model"]["shapes"]:
        case, row = divmod(shape["id"], len(store))
        scored[store.categories[row]].append((store.names[row], store.identities[row], store.ups[row], case))
    return {
        "card_version": CARD_VERSION,
        "conditions": task.conditions(),
        "layout": store.layout,
        "marks": task.marks(),
        "whole": len(task.scores["model"]["shapes"]) == len(trial.data.evaluation_set("test")),
        "test_sets": {category: digest(sorted(shapes)) for category, shapes in scored.items()},
        "run": {
            **{key: about[key] for key in ("config", "shapes", "init_from")},
            "weights": file_digest(trial.checkpoint.path),
            "parameters": sum(parameter.numel() for parameter in task.model.parameters()),
        },
    }


def _notes(task: Task, data: ShapeData, seen: list[str], trained_with: Config) -> list[str]:
    """What a reader must know before comparing these scores."""
    notes = data.notes("test")
    if seen:
        notes.append(f"Left out of the test split, as the run has seen them ({len(seen)}): {some_of(seen)}")
    for option in ("image_size", "background", "framing") if "image" in task.reads else ():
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
