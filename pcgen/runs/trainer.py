"""A config's `trainer` section: Lightning's own options, less those that pcgen sets or that import code."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from jsonargparse import ArgumentParser
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from pcgen.errors import PcgenError, first_line
from pcgen.runs.ranks import as_launched

_FIXED: dict[str, Any] = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # The loaders shard themselves.
    "inference_mode": False,  # Its tensors keep no version, which the trunk cache needs to spot edits.
}
_LEFT_OUT = {
    "limit_predict_batches",
    "overfit_batches",
    "callbacks",
    "plugins",
    "default_root_dir",
    "barebones",
    "model_registry",
    "enable_autolog_hparams",
}
# Lightning also takes objects for some of these, which jsonargparse would import from a dotted path.
_RETYPED: dict[str, tuple[Any, object, str]] = {
    "accelerator": (str, "auto", "cpu, cuda, mps or auto."),
    "strategy": (Literal["auto", "ddp", "ddp_find_unused_parameters_true"], "auto", "For several devices."),
    "profiler": (str | None, None, "simple, advanced or pytorch."),
    "devices": (int | list[int] | str, 1, "How many devices, which ones, or auto for all."),
    "max_time": (str | None, None, "A time budget for training, as DD:HH:MM:SS."),
    "num_sanity_val_steps": (int, 0, "Validation batches to run before training."),
}
_COUNTS_OR_SHARES = (*(f"limit_{stage}_batches" for stage in ("train", "val", "test")), "val_check_interval")


class _CountOrShare:
    """1 is one batch and 1.0 is all. Left to `int | float`, the result would depend on Python's version."""

    def __call__(self, value: object) -> int | float:
        return int(str(value)) if str(value).isdecimal() else float(str(value))

    def __repr__(self) -> str:  # For --help
        return "int | float"


def add_trainer_options(parser: ArgumentParser) -> None:
    parser.add_class_arguments(Trainer, "trainer", skip={*_FIXED, *_LEFT_OUT, *_RETYPED, *_COUNTS_OR_SHARES})
    for name, (kind, default, description) in _RETYPED.items():
        parser.add_argument(f"--trainer.{name}", type=kind, default=default, help=description)
    for name in _COUNTS_OR_SHARES:
        parser.add_argument(
            f"--trainer.{name}", type=_CountOrShare(), help="A number of batches, or a share."
        )


def create_trainer(options: dict[str, Any], callbacks: Sequence[Callback] = ()) -> Trainer:
    for name in ("check_val_every_n_epoch", "accumulate_grad_batches"):
        if options.get(name) is not None and options[name] < 1:
            raise PcgenError(f"trainer.{name} must be at least 1, not {options[name]}.")
    if options.get("sync_batchnorm"):
        raise PcgenError(
            "trainer.sync_batchnorm would replace the norms that pcgen's layers compute themselves. Leave it "
            "out: each device then normalises by its own batch."
        )
    try:
        trainer = Trainer(**as_launched(options), **_FIXED, callbacks=list(callbacks))
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        raise PcgenError(f"Bad trainer option: {first_line(error)}") from None
    if trainer.precision in ("16-true", "bf16-true"):
        raise PcgenError(f"{trainer.precision} would round the true clouds too. Use 16-mixed or bf16-mixed.")
    if (launcher := trainer.strategy.launcher) and launcher.is_interactive_compatible:
        # Its forks would keep the run's progress to themselves.
        raise PcgenError("Several devices do not work in a notebook. Run a command or a script.")
    if trainer.num_nodes > 1 and not {"MASTER_ADDR", "SLURM_NTASKS"} & set(os.environ):
        raise PcgenError("Several nodes need torchrun or srun. For one alone, pass --trainer.num_nodes 1.")
    if trainer.world_size != (wanted := trainer.num_devices * trainer.num_nodes):
        raise PcgenError(
            f"trainer.devices and num_nodes ask for {wanted} processes, but the launcher has "
            f"{trainer.world_size}. Start one for each device, as srun --ntasks-per-node does."
        )
    return trainer
