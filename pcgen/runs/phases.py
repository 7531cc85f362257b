"""Each phase is a fit of its own, so that it gets its own optimiser, data and DDP wrapping."""

from collections.abc import Iterator, Sequence

import torch
from lightning.pytorch.callbacks import Timer
from torch.utils.data import DataLoader

from pcgen.data.module import ShapeData
from pcgen.errors import PcgenError
from pcgen.model import Inputs, Phase
from pcgen.runs.layers import Config
from pcgen.tasks import Task
from pcgen.tasks.base import cloud_inputs


def trainer_options(options: Config, phases: Sequence[Phase]) -> list[Config]:
    """For each phase, `options` with its part of the epochs, steps and time: at least one of each."""
    shares = [phase.share for phase in phases[:-1]]
    if min(shares, default=1) <= 0 or sum(shares) >= 1:
        names = ", ".join(f"{phase.name} ({phase.share:g})" for phase in phases[:-1])
        raise PcgenError(f"The shares of the phases {names} must be positive and leave some of the run over.")
    parts = [dict(options) for _ in phases]
    if not shares:
        return parts
    if options["max_epochs"] in (None, -1) and options["max_steps"] == -1 and not options["max_time"]:
        raise PcgenError("This model trains in phases. Set trainer.max_epochs, max_steps or max_time.")
    seconds = Timer(options["max_time"]).time_remaining()
    for name in ("max_epochs", "min_epochs", "max_steps", "min_steps", "max_time"):
        if (total := seconds if name == "max_time" else options[name]) and total > 0:
            earlier = [max(round(total * share), 1) for share in shares]
            for part, amount in zip(parts, [*earlier, max(total - sum(earlier), 1)], strict=True):
                part[name] = {"seconds": amount} if name == "max_time" else amount
    for part in parts[:-1]:
        part["limit_val_batches"] = 0
    return parts


@torch.no_grad()
def start_phase(task: Task, phase: Phase, data: ShapeData, device: torch.device) -> None:
    """Every rank runs the hook on the whole split. DDP then gives them all the first one's result."""

    def batches() -> Iterator[Inputs]:
        for batch in DataLoader(data.clouds().evaluation_set("train"), data.settings.batch_size):
            yield cloud_inputs({key: value.to(device) for key, value in batch.items()})

    if phase.start:
        task.to(device).eval()
        phase.start(batches())
