"""Training, from a config to a run folder."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import Timer

from pcgen.errors import PcgenError, first_line
from pcgen.runs.layers import Config, read_config
from pcgen.runs.listening import Listener, LogLines
from pcgen.runs.loop import EpochLoop
from pcgen.runs.memory import keep_freed_memory
from pcgen.runs.opening import Run, open_run
from pcgen.runs.phases import phase_options, start_phase
from pcgen.runs.recorder import Recorder
from pcgen.runs.signals import ignore_stops
from pcgen.runs.tracking import Tracker
from pcgen.runs.trainer import create_trainer

log = logging.getLogger(__name__)


def fit(
    *configs: str | Path | Config,
    run_dir: str | Path | None = None,
    resume: str | Path | None = None,
    init_from: str | Path | None = None,
    listeners: Sequence[Listener] = (),
) -> Path | None:
    """Train as `configs` say, files or mappings. Later ones win, and all win over a resumed run's.

    Returns the run folder: `run_dir`, the resumed one, or a new one under `runs/`. Under DDP, other ranks
    return None. Ctrl-C and SIGTERM save the run and raise `SystemExit`.
    """
    layers = [each if isinstance(each, dict) else read_config(each) for each in configs]
    with (
        open_run(layers, *(Path(each) if each else None for each in (run_dir, resume, init_from))) as run,
        closing(Recorder(run, [LogLines(), Tracker(), *listeners])) as recorder,
    ):
        keep_freed_memory()
        trainer = _train_phase(run, recorder)
        while run.progress.phase + 1 < len(run.task.phases()):
            run.progress.start_phase(run.progress.phase + 1)
            trainer = _train_phase(run, recorder)
        if not recorder.started:
            done = "This run has finished." if run.progress.steps else "No step was trained."
            message = f"{done} Raise trainer.max_epochs, max_steps or max_time to train on."
            if not (run.progress.steps and run.is_home):
                raise PcgenError(message)
            log.warning("%s", message)
        elif run.task.timer and trainer.global_step < (steps := run.task.total_steps or 0):
            log.warning(
                "trainer.max_time ended the run after %d of its %d steps.", trainer.global_step, steps
            )
        recorder.finish()
    return run.folder.path if trainer.is_global_zero else None


def _train_phase(run: Run, recorder: Recorder) -> Trainer:
    """Train the current phase from where `run.progress` stands, which may be its end."""
    task, progress, phases = run.task, run.progress, run.task.phases()
    options, phase = phase_options(task.about["config"]["trainer"], phases, progress), phases[progress.phase]
    trainer = create_trainer(options, [run.restore, recorder] if run.restore else [recorder])
    run.restore = None
    EpochLoop.install(
        trainer, progress.epoch, progress.batch, progress.steps - int(progress.earlier["steps"])
    )
    for timer in (each for each in trainer.callbacks if isinstance(each, Timer)):  # type: ignore[attr-defined]
        timer.load_state_dict({"time_elapsed": {"train": progress.seconds - progress.earlier["time"]}})
    if not progress.begun:
        start_phase(task, phase, run.data, trainer.strategy.root_device)
        progress.begun = True
    task.enter(phase)
    data = run.data.clouds(phase.data) if phase.on_clouds else run.data
    data.resume_at, data.start_worker = (progress.epoch, progress.batch), ignore_stops
    try:
        trainer.fit(task, datamodule=data)
    except (MisconfigurationException, ValueError) as error:
        if recorder.started or isinstance(error, PcgenError):
            raise
        # Lightning checks some options only once it has seen the data.
        raise PcgenError(f"Training cannot start: {first_line(error)}") from error
    return trainer
