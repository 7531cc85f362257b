"""The textbook network of the other scripts, with the allocator setting that pcgen's commands have."""

import torch
from torch import Tensor, nn

from benchmarks.textbook import plain_form
from pcgen import Inputs
from pcgen.runs.memory import keep_freed_memory


def textbook(model: nn.Module) -> nn.Module:
    keep_freed_memory()
    return plain_form(model)


def shown(pictures: Tensor, points: int) -> Inputs:
    """From `(B, 1, H, W)` bytes."""
    return Inputs(image=(pictures / 255).expand(-1, 3, -1, -1), num_points=points)


@torch.no_grad()
def clouds_and_codes(model: nn.Module, pictures: Tensor, points: int) -> tuple[Tensor, Tensor]:
    outputs = [model(shown(batch, points)) for batch in pictures.split(32)]
    return torch.cat([each.points for each in outputs]), torch.cat([each.code for each in outputs])
