"""What Weights & Biases is told of a run and its tests. It is imported only for runs that log to it."""

import logging
import math
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from pcgen.report.results import changed_in_test
from pcgen.runs.checkpoint import Checkpoint
from pcgen.runs.examples import make_examples
from pcgen.runs.finding import BEST
from pcgen.runs.layers import Config
from pcgen.runs.listening import Listener
from pcgen.runs.opening import Run
from pcgen.runs.progress import Row
from pcgen.runs.wandb_client import Client, destination, never_fatal
from pcgen.tasks import Task

log = logging.getLogger(__name__)

_SCORE, _BEST_SCORE = "val/chamfer_l2", "val/best_chamfer_l2"
_SHAPES, _POINTS = 4, 2048  # Shown in 3-D
_COLOURS = {"input": (150, 150, 150), "output": (230, 120, 30), "truth": (40, 120, 200)}


class Tracker(Listener):
    client: Client | None = None

    def begin(self, run: Run) -> None:
        with never_fatal():
            self.client = _connect(run.task.about, run.folder.path, run.wandb)
            if self.client:
                for row in _with_best(run.progress.rows):  # W&B may not have had them all.
                    self.client.log(row, row["step"])

    def record(self, run: Run, row: Row) -> None:
        if self.client:
            with never_fatal():
                media = _media(run.task) if _is_shown(run) else {}
                self.client.log(_with_best(run.progress.rows)[-1] | media, row["step"])

    def end(self, run: Run, finished: bool) -> None:
        if not (client := self.client):
            return
        with never_fatal():  # Tables and artifacts wait for the server, so they are left until now.
            if finished and run.task.scores:
                client.run.summary["val/categories"] = _by_category(run.task.scores["model"]["categories"])
            if finished and client.note.get("artifact"):
                client.run.log_artifact(run.folder.path / BEST, f"model-{client.run.id}", "model", ["best"])
        with never_fatal():
            client.finish(finished)


def track_test(checkpoint: Checkpoint, card: dict[str, Any], options: Config) -> None:
    """Add a scorecard to its run's summary."""
    with never_fatal():
        if not (client := _connect(checkpoint.about, checkpoint.path.parent, options)):
            return
        prefix = "test" if _is_the_usual_test(checkpoint, card) else f"test-{Path(card['folder']).name}"
        scores = card[card["conventions"]["average"]] | {name: card[name] for name in ("protocol", "shapes")}
        with never_fatal():
            for name, value in (scores | {"categories": _by_category(card["categories"])}).items():
                client.run.summary[f"{prefix}/{name}"] = value
        client.finish(succeeded=True)


def _connect(about: Config, folder: Path, options: Config) -> Client | None:
    if note := destination(about, options):
        return Client(about, folder, note)
    if (folder / "wandb").exists():
        log.info("This run was logged to W&B elsewhere. To log it from here too, add --wandb.project NAME.")
    return None


def _with_best(rows: list[Row]) -> list[Row]:
    bests = accumulate((row.get(_SCORE, math.inf) for row in rows), min)
    return [
        row | {_BEST_SCORE: best} if _SCORE in row else row for row, best in zip(rows, bests, strict=True)
    ]


def _is_the_usual_test(checkpoint: Checkpoint, card: dict[str, Any]) -> bool:
    """Only such tests share a column in W&B's table, where nothing would show what else had changed."""
    return (
        checkpoint.path.name == BEST
        and card["whole"]
        and card["data"]["fingerprint"] == checkpoint.about["data_fingerprint"]
        and changed_in_test(card).keys() <= {"data.root"}
    )


def _is_shown(run: Run) -> bool:
    """At validations 1, 2, 4, 8 and so on, and at the last."""
    task, rows = run.task, run.progress.rows
    is_last = task.trainer.should_stop or task.global_step >= (task.total_steps or math.inf)
    return _SCORE in rows[-1] and (is_last or sum(_SCORE in row for row in rows).bit_count() == 1)


def _media(task: Task) -> dict[str, Any]:
    import wandb

    modes = {module: module.training for module in task.modules()}
    try:
        examples = make_examples(task.eval(), task.data.evaluation_set("val"), _SHAPES)
    finally:
        for module, training in modes.items():
            module.training = training
    media: dict[str, Any] = {}
    for column, name in enumerate(examples.names):
        tiles = {role: row[column] for role, row in examples.rows.items()}
        clouds = {role: tile for role, tile in tiles.items() if isinstance(tile, np.ndarray)}
        media[f"examples/{column}_clouds"] = wandb.Object3D(_side_by_side(clouds))
        if "input" not in clouds:
            media[f"examples/{column}_input"] = wandb.Image(tiles["input"], caption=name)
    return media


def _side_by_side(clouds: dict[str, np.ndarray]) -> np.ndarray:
    """(N, 6): places and colours. NaN would be written as invalid JSON, and further digits cost bytes."""
    parts = []
    for place, (role, cloud) in enumerate(clouds.items()):
        cloud = np.random.default_rng(0).permutation(cloud[np.isfinite(cloud).all(1)])[:_POINTS]
        parts.append(
            np.hstack([np.add(cloud, (2.2 * place, 0, 0)), np.tile(_COLOURS[role], (len(cloud), 1))])
        )
    return np.vstack(parts).round(3)


def _by_category(scores: dict[str, dict[str, float]]) -> Any:
    import wandb

    columns: list[Any] = ["category", *next(iter(scores.values()))]
    return wandb.Table(columns, [[name, *each.values()] for name, each in scores.items()])
