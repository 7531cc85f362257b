"""A trained run, set up to be tested: its task, on data that is fair to it."""

from dataclasses import dataclass
from pathlib import Path

from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError, reading
from pcgen.registry import LOSSES
from pcgen.runs.building import create_task
from pcgen.runs.checkpoint import Checkpoint, load_checkpoint, require_plugins
from pcgen.runs.config import resolve
from pcgen.runs.layers import Config, nested
from pcgen.tasks import Task

_OPEN = ("data", "task", "trainer", "wandb")


@dataclass(frozen=True)
class Trial:
    checkpoint: Checkpoint
    config: Config
    task: Task
    data: ShapeData
    seen: list[str]  # The test shapes that are left out, as the run has seen them


def open_trial(run: str | Path, *overrides: Config) -> Trial:
    """`overrides` may change `data`, `task`, `trainer` and `wandb`. The run's own last two do not apply."""
    layers = [nested(override) for override in overrides]
    if others := {section for layer in layers for section in layer} - set(_OPEN):
        raise PcgenError(
            "A test takes --data.*, --task.*, --trainer.* and --wandb.* options, --protocol and --metrics; "
            f"not --{min(others)}."
        )
    checkpoint = load_checkpoint(run)
    with reading(checkpoint.path, "checkpoint"):
        require_plugins(checkpoint.about, LOSSES)
    stored = {section: checkpoint.about["config"][section] for section in ("task", "model", "data")}
    if any("root" in layer.get("data", ()) for layer in layers):
        stored["data"] = stored["data"] | {"layout": None}  # It was that of other data.
    config = resolve([stored, *layers])
    task = create_task(config, checkpoint.model)
    task.about = checkpoint.about
    task.attach(len(checkpoint.about["categories"]))
    task.objective.load_state_dict(checkpoint.objective)
    data = task.create_data(DataSettings(**config["data"]))
    return Trial(checkpoint, config, task.eval(), data, _keep_fair(checkpoint, task, data))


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
