"""Training, from a config to a run folder."""

import logging
from pathlib import Path

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities import rank_zero_only

from pcgen.data.discover import locate
from pcgen.data.module import ShapeData
from pcgen.errors import PcgenError, first_line, some_of
from pcgen.runs.building import new_task_and_data
from pcgen.runs.checkpoint import BEST, describe_run
from pcgen.runs.config import resolve
from pcgen.runs.layers import Config, read_config
from pcgen.runs.memory import keep_freed_memory
from pcgen.runs.phases import start_phase, trainer_options
from pcgen.runs.recorder import Recorder
from pcgen.runs.trainer import create_trainer

log = logging.getLogger(__name__)


def fit(*configs: str | Path | Config, run_dir: str | Path | None = None) -> Path | None:
    """Train as `configs` say, files or mappings, with later ones winning.

    Returns the run folder: `run_dir`, or a new one under `runs/`. Under DDP, other ranks return None.
    """
    config = resolve(each if isinstance(each, dict) else read_config(each) for each in configs)
    leads = getattr(rank_zero_only, "rank", 0) == 0
    # Quick refusals come before slow work, and the folder is made only once nothing stands in the way.
    if leads and run_dir and Path(run_dir).exists() and not _is_empty_folder(Path(run_dir)):
        raise PcgenError(
            f"{run_dir} is not an empty folder, and a run never overwrites. Choose another --run_dir."
        )
    config["data"]["root"] = locate(config["data"]["root"])
    recorder = Recorder(config, run_dir)
    create_trainer(config["trainer"])
    task, data = new_task_and_data(config)
    _keep_test_shapes_out(data)
    data.require("train")
    data.require("val")
    task.about = describe_run(config, data)

    keep_freed_memory()
    phases = task.phases()
    for phase, options in zip(phases, trainer_options(config["trainer"], phases), strict=True):
        trainer = create_trainer(options, [recorder])
        start_phase(task, phase, data, trainer.strategy.root_device)
        task.enter(phase)
        try:
            trainer.fit(task, datamodule=data.clouds(phase.data) if phase.on_clouds else data)
        except (MisconfigurationException, ValueError) as error:
            if recorder.started or isinstance(error, PcgenError):
                raise
            # Lightning checks some options only once it has seen the data.
            raise PcgenError(f"Training cannot start: {first_line(error)}") from error
    if not recorder.started:
        raise PcgenError("No step was trained. Raise trainer.max_epochs, max_steps or limit_train_batches.")
    if leads and task.timer and trainer.global_step < (task.total_steps or 0):
        log.warning(
            "trainer.max_time ended the run after %d of its %d steps.", trainer.global_step, task.total_steps
        )
    if recorder.validated_step != trainer.global_step:  # The last weights compete too.
        trainer.validate(task, datamodule=data, verbose=False)
    if recorder.best_score == float("inf"):  # Validation is off.
        recorder.save(trainer, BEST)
    return recorder.folder if leads else None


def _keep_test_shapes_out(data: ShapeData) -> None:
    """Real data sets hold some meshes twice, under other names and in other splits."""
    store = data.store
    tested = {
        identity for identity, split in zip(store.identities, store.splits, strict=True) if split == "test"
    }
    if copies := data.leave_out("train", tested) + data.leave_out("val", tested):
        log.warning("Not trained on, as copies of test shapes (%d): %s", len(copies), some_of(copies))


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
