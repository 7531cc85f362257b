"""When a layer may leave torch for a CPU kernel of its own, and how it keeps second derivatives."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def runs_eagerly_on_cpu(values: Tensor) -> bool:
    """In full precision, and outside any graph, which can hold only torch's own operations."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return False
    precise = values.dtype in (torch.float32, torch.float64) and not torch.is_autocast_enabled("cpu")
    return values.is_cpu and precise


def graph_is_kept() -> bool:
    """Whether this backward pass must leave what was saved for it, as another may follow."""
    return torch._C._autograd._get_current_graph_task_keep_graph()


def plain_gradients(
    plain: Callable[..., Tensor], inputs: Sequence[Tensor], incoming: Tensor
) -> tuple[Tensor | None, ...]:
    """A backward pass that can be differentiated in turn, by way of the same function in plain torch."""
    inputs = [each.view_as(each) for each in inputs]  # One input may have been computed from another.
    wanted = [each for each in inputs if each.requires_grad]
    found = iter(torch.autograd.grad(plain(*inputs), wanted, incoming, create_graph=True))
    return tuple(next(found) if each.requires_grad else None for each in inputs)
