"""Each phase is a fit of its own, so that it gets its own optimiser, data and DDP wrapping."""

from collections.abc import Iterator, Sequence

import torch
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.utilities import move_data_to_device
from torch.utils.data import DataLoader

from pcgen.data.module import ShapeData
from pcgen.errors import PcgenError
from pcgen.files import hash_number
from pcgen.model import Inputs, Phase
from pcgen.runs.layers import Config
from pcgen.runs.progress import Progress
from pcgen.tasks import Task
from pcgen.tasks.base import cloud_inputs
from pcgen.tasks.optimisation import Constant


def require_end(options: Config, task: Task) -> None:
    """Phases and schedules go by their share of the run."""
    is_endless = (
        options["max_epochs"] in (None, -1) and options["max_steps"] == -1 and not options["max_time"]
    )
    if is_endless and (len(task.phases()) > 1 or not isinstance(task.schedule, Constant)):
        raise PcgenError(
            "A run with phases or a schedule needs an end. Set trainer.max_epochs, max_steps or max_time."
        )


def phase_options(options: Config, phases: Sequence[Phase], progress: Progress) -> Config:
    """`options` with the current phase's part of the epochs, steps and time: at least one of each."""
    shares = [phase.share for phase in phases[:-1]]
    if not shares:
        return options
    if min(shares) <= 0 or sum(shares) >= 1:
        names = ", ".join(f"{phase.name} ({phase.share:g})" for phase in phases[:-1])
        raise PcgenError(f"The shares of the phases {names} must be positive and leave some of the run over.")
    is_last = progress.phase == len(shares)
    part = options | ({} if is_last else {"limit_val_batches": 0})
    for name in ("max_epochs", "min_epochs", "max_steps", "min_steps", "max_time"):
        total = Timer(options[name]).time_remaining() if name == "max_time" else options[name]
        if total and total > 0:
            left = total - progress.earlier[name.partition("_")[2]]
            amount = max(left if is_last else round(total * shares[progress.phase]), 1)
            part[name] = {"seconds": amount} if name == "max_time" else amount
    return part


@torch.no_grad()
def start_phase(task: Task, phase: Phase, data: ShapeData, device: torch.device) -> None:
    """Every rank runs the hook on the whole split. DDP then gives them all the first one's result."""

    def batches() -> Iterator[Inputs]:
        for batch in DataLoader(data.clouds().evaluation_set("train"), data.settings.batch_size):
            batch["truth"] = batch["truth"].to(task.dtype)
            yield cloud_inputs(move_data_to_device(batch, device))

    if phase.start:
        task.to(device).eval()
        seed_draws(task, "start", phase.name)
        phase.start(batches())


def seed_draws(task: Task, *place: object) -> None:
    """Make torch's next draws follow from the run's seed and `place`, whatever was drawn before."""
    seed = hash_number(task.about["config"]["seed_everything"], *place) % 2**63
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` walks the stack, which is slow.
    if task.device.type != "cpu":
        with torch.accelerator.device_index(task.device.index):
            torch.get_device_module(task.device).manual_seed(seed)
