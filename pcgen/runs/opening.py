"""From what the user asks for to a run that is ready to train. Quick refusals come before slow work."""

import logging
import math
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from lightning import Trainer

from pcgen.data.module import ShapeData
from pcgen.errors import PcgenError, first_line, some_of
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.runs.building import new_task_and_data
from pcgen.runs.checkpoint import describe_run, read_checkpoint
from pcgen.runs.config import locate_data, resolve
from pcgen.runs.finding import find_checkpoint
from pcgen.runs.folder import RunFolder
from pcgen.runs.layers import Config
from pcgen.runs.phases import require_end
from pcgen.runs.progress import Progress
from pcgen.runs.ranks import as_launched
from pcgen.runs.resuming import RestoreOptimizer, home_of, read_last, score_to_beat, take_up, take_weights
from pcgen.runs.trainer import create_trainer
from pcgen.tasks import Task

log = logging.getLogger(__name__)


@dataclass
class Run:
    """`task.about` holds its config, and an `id` that lasts through resumes."""

    task: Task
    data: ShapeData
    folder: RunFolder
    progress: Progress
    wandb: Config  # The options that were given this time
    is_home: bool = False  # Whether it goes on in the folder that it was resumed from
    best_score: float = math.inf
    restore: RestoreOptimizer | None = None  # For the phase that is resumed


@contextmanager
def open_run(
    layers: Sequence[Config], run_dir: Path | None, resume: Path | None, init_from: Path | None
) -> Iterator[Run]:
    if resume and init_from:
        raise PcgenError("--resume continues a run, and --init_from starts a new one. Give one of them.")
    home = home_of(resume, run_dir) if resume else None
    last = read_last(resume) if resume else None
    # Where a run uploads to is for its user to say, so it is neither read from a checkpoint nor kept in one.
    config = resolve([last["pcgen"]["config"] | {"wandb": None} if last else {}, *layers])
    wandb = config.pop("wandb")
    config["trainer"] = as_launched(config["trainer"])
    trainer = create_trainer(config["trainer"])
    unnamed = Path(f"runs/{config['model']['name']}-{time.strftime('%Y%m%d-%H%M%S')}")
    with closing(RunFolder(home or run_dir or unnamed, is_named=bool(home or run_dir))) as folder:
        if trainer.is_global_zero and home:
            folder.open()
            last = read_last(home)  # The process before this one may have saved once more.
        elif trainer.is_global_zero:
            folder.require_empty()
        source = read_checkpoint(init_from := find_checkpoint(init_from)) if init_from else None
        task, data = _build(config, trainer, is_resumed=bool(last))
        run = Run(task, data, folder, Progress(), wandb)
        if last:
            run.progress, run.restore = take_up(task, last, trainer.world_size), RestoreOptimizer(last)
        if last and home:
            task.about["id"] = last["pcgen"]["id"]
            run.is_home, run.best_score = True, score_to_beat(home, task.about)
        if source and init_from:
            run.progress = take_weights(task, init_from, source)
        del last, source  # They keep their files open.
        yield run


def _build(config: Config, trainer: Trainer, is_resumed: bool) -> tuple[Task, ShapeData]:
    try:
        locate_data(config)
    except PcgenError as error:
        if is_resumed:
            raise PcgenError(f"{first_line(error)} If it has moved, add --data.root PATH.") from None
        raise
    with without_pretrained_weights() if is_resumed else nullcontext():
        task, data = new_task_and_data(config)
    require_end(config["trainer"], task)
    trainer.precision_plugin.convert_module(task)  # Before weights are loaded, which it would round
    _keep_test_shapes_out(data)
    data.require("train")
    data.require("val")
    task.about = describe_run(config, data) | {"id": uuid.uuid4().hex[:16], "init_from": None, "starts": []}
    return task, data


def _keep_test_shapes_out(data: ShapeData) -> None:
    """Real data sets hold some meshes twice, under other names and in other splits."""
    tested = data.store.identities_in("test")
    if copies := data.leave_out("train", tested) + data.leave_out("val", tested):
        log.warning("Not trained on, as copies of test shapes (%d): %s", len(copies), some_of(copies))
