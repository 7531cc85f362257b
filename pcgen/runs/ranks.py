"""The processes of one run, and how they agree."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from torch import distributed

from pcgen.errors import PcgenError

T = TypeVar("T")


def as_launched(options: dict[str, Any]) -> dict[str, Any]:
    """Trainer options that count the processes which torchrun or srun has started.

    Told of one device, Lightning would let each of them train alone, into the same folder.
    """
    if TorchElasticEnvironment.detect():
        total = int(os.environ["WORLD_SIZE"])
        nodes = total // int(os.environ["LOCAL_WORLD_SIZE"])
    elif "SLURM_STEP_ID" in os.environ and SLURMEnvironment.detect():
        total, nodes = int(os.environ["SLURM_NTASKS"]), int(os.environ["SLURM_NNODES"])
    else:
        return options
    if total == 1 or isinstance(options["devices"], list):
        return options | {"num_nodes": nodes}
    return options | {"num_nodes": nodes, "devices": total // nodes}


def gather(value: T) -> list[T]:
    """Every rank's `value`, in their order. All of them must call it."""
    if not distributed.is_initialized():
        return [value]
    values = [value] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def on_first_rank(write: Callable[[], None]) -> None:
    """If writing fails, every rank raises, so that none is left waiting for the first."""
    problem = None
    if not distributed.is_initialized() or distributed.get_rank() == 0:
        try:
            write()
        except (PcgenError, OSError) as error:
            problem = str(error)
    if problem := gather(problem)[0]:
        raise PcgenError(problem)
