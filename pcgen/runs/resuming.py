"""Taking up an earlier run: where it stopped, or from its weights alone."""

import logging
import math
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from pcgen.errors import PcgenError, reading, some_of
from pcgen.registry import ENCODERS, LOSSES, MODELS
from pcgen.report.results import RECORD
from pcgen.runs.checkpoint import Contents, read_checkpoint, require_plugins
from pcgen.runs.finding import BEST, LAST
from pcgen.runs.layers import Config
from pcgen.runs.progress import Progress
from pcgen.tasks import Task

log = logging.getLogger(__name__)

_FINE_TUNE = "To go on from its weights, start a new run with --init_from."


def home_of(run: Path, run_dir: Path | None) -> Path | None:
    """The folder that `run` goes on in. A copied checkpoint, or another `run_dir`, makes a new run of it."""
    if run.is_dir() and not (run / LAST).exists():
        raise PcgenError(f"{run} has no {LAST} to resume from. Start a run with --config FILE.")
    if not run.is_dir() and not (run.name == LAST and (run.parent / RECORD).exists()):
        return None
    home = run if run.is_dir() else run.parent
    return home if not run_dir or run_dir.resolve() == home.resolve() else None


def read_last(run: Path) -> Contents:
    path = run / LAST if run.is_dir() else run
    contents = read_checkpoint(path)
    with reading(path, "checkpoint"):
        if "progress" not in contents:
            raise PcgenError(f"it holds no optimiser state. Resume from its run's folder. {_FINE_TUNE}")
        require_plugins(contents["pcgen"], MODELS, ENCODERS, LOSSES)
    return contents


def take_up(task: Task, last: Contents, processes: int) -> Progress:
    """Give `task` the run's weights and history, if it still is that run."""
    about, stored, progress = task.about, last["pcgen"], Progress(**last["progress"])
    for section in ("model", "task"):
        if about["config"][section]["name"] != (name := stored["config"][section]["name"]):
            raise PcgenError(f"This run's {section} is {name}, and cannot change. {_FINE_TUNE}")
    if about["shapes"] != stored["shapes"]:
        raise PcgenError(
            f"{about['config']['data']['root']} does not hold the classes and shapes that this run has "
            f"trained and validated on. Pass --data.root with the same data. {_FINE_TUNE}"
        )
    if about["data_fingerprint"] != stored["data_fingerprint"]:
        log.warning("The store has changed, but has the same training and validation shapes.")
    names = [phase.name for phase in task.phases()]
    left_over, fresh = _load_what_fits(task, last)
    if left_over or fresh or names[progress.phase : progress.phase + 1] != [last["phase"]]:
        misfits = some_of(left_over or fresh) or f"the phase {last['phase']}"
        raise PcgenError(f"With these options, the run's weights do not fit: {misfits}. {_FINE_TUNE}")
    if progress.batch and _batching(about["config"], processes) != _batching(
        stored["config"], stored["starts"][-1]["processes"]
    ):
        log.warning("The batches have changed, so the interrupted epoch starts again.")
        progress.start_epoch(progress.epoch)
    if about["config"]["optimizer"]["name"] != stored["config"]["optimizer"]["name"]:
        last["optimizer"] = {}
    about |= {key: stored[key] for key in ("seen_shapes", "seen_categories", "init_from", "starts")}
    return progress


class RestoreOptimizer(Callback):
    """Restores the moments but not the settings, which the config's win over."""

    def __init__(self, last: Contents) -> None:
        self.moments, self.scaler = last["optimizer"], last["scaler"]

    def on_fit_start(self, trainer: Trainer, task: LightningModule) -> None:
        optimizer = trainer.optimizers[0]
        state, names = optimizer.state_dict(), {each: name for name, each in task.named_parameters()}
        for index, parameter in enumerate(
            each for group in optimizer.param_groups for each in group["params"]
        ):
            if moments := self.moments.get(names[parameter]):
                state["state"][index] = {key: value.clone() for key, value in moments.items()}
        optimizer.load_state_dict(state)
        if self.scaler:
            trainer.precision_plugin.load_state_dict(self.scaler)
        self.moments = {}  # They keep the file open.


def score_to_beat(folder: Path, about: dict[str, Any]) -> float:
    """That of the folder's best checkpoint, which may be later than its last one."""
    if not (folder / BEST).exists():
        return math.inf
    best = read_checkpoint(folder / BEST)
    if best["pcgen"]["id"] != about["id"]:
        raise PcgenError(f"{folder / BEST} is another run's, and would be replaced. Move it away first.")
    if _scoring(best["pcgen"]["config"]) == _scoring(about["config"]):
        return best["score"]
    log.warning("Validation has changed, so its next score will replace %s.", BEST)
    return math.inf


def take_weights(task: Task, path: Path, source: Contents) -> Progress:
    """Give `task` the weights that fit. With all of them, it goes straight to the last phase."""
    left_over, fresh = _load_what_fits(task, source)
    taken = len(source["state_dict"]) - len(left_over)
    if not taken:
        raise PcgenError(f"None of the weights in {path} fits this model. Check --config and --init_from.")
    log.info("Took %d of the %d weights in %s.", taken, len(source["state_dict"]), path)
    if left_over:
        log.warning("Not taken, as this model has none of that name and shape: %s", _listed(left_over))
    if fresh:
        log.warning("Starting afresh: %s", _listed(fresh))
    about, phases = task.about, task.phases()
    about["init_from"] = {"path": str(path), "id": source["pcgen"]["id"], "step": source["global_step"]}
    # A test must leave out what these weights have seen, too.
    for key in ("seen_shapes", "seen_categories"):
        about[key] = list(dict.fromkeys(about[key] + source["pcgen"][key]))
    if fresh or source["phase"] != phases[-1].name:
        return Progress()
    return Progress(phase=len(phases) - 1, begun=True)


def _load_what_fits(task: Task, contents: Contents) -> tuple[list[str], list[str]]:
    """The names of the checkpoint's weights that are left over, and of the task's that stay as they are."""
    own, given = task.state_dict(), contents["state_dict"]
    fitting = {name: each for name, each in given.items() if name in own and own[name].shape == each.shape}
    task.load_state_dict(own | fitting)
    return [name for name in given if name not in fitting], [name for name in own if name not in fitting]


def _listed(names: list[str]) -> str:
    return some_of([name.removeprefix("model.") for name in names], 200)


def _task_options(config: Config) -> Config:
    """Less those that only a test reads."""
    return {name: value for name, value in config["task"].items() if name not in ("svm", "retrieval")}


def _batching(config: Config, processes: int) -> object:
    """What decides which shapes an epoch's nth step holds."""
    options = ("accumulate_grad_batches", "limit_train_batches")
    return (
        processes,
        config["data"]["batch_size"],
        _task_options(config),
        [config["trainer"][name] for name in options],
    )


def _scoring(config: Config) -> object:
    """What decides the validation score of given weights."""
    task = {
        name: value for name, value in _task_options(config).items() if name != "loss" and "train" not in name
    }
    data = [config["data"][name] for name in ("truth", "image_size", "background", "framing")]
    return task, data, config["trainer"]["limit_val_batches"]
