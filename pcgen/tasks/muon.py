"""Muon (Jordan et al., 2024) for weight matrices, and AdamW for all else, as one optimiser.

`torch.optim.Muon` takes only plain matrices, one at a time, and works in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

_LEAST_SIDE = 32  # Thinner matrices hold coordinates, which AdamW suits better.
_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


def orthogonalised(matrices: Tensor) -> Tensor:
    """`(K, M, N)`, with each one's singular values moved near to 1 by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices


def _as_matrices(weight: Tensor) -> Tensor:
    """A picture's convolution is one matrix, with a row for each output channel."""
    return weight.flatten(1) if weight.ndim == 4 else weight


class MuonWithAdamW(torch.optim.Optimizer):
    """A matrix's step is scaled to the size of AdamW's (Liu et al., 2025), so one rate serves both.

    A parameter of three axes is a stack of matrices, as the patches of a folding layer are.
    """

    def __init__(
        self, groups: list[dict[str, Any]], lr: float, betas: tuple[float, float], weight_decay: float
    ) -> None:
        super().__init__(groups, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
            others: list[Tensor] = []
            for each in group["params"]:
                if each.grad is not None:
                    is_matrix = each.ndim > 1 and min(_as_matrices(each).shape[-2:]) >= _LEAST_SIDE
                    (by_shape[each.shape] if is_matrix else others).append(each)
            for alike in by_shape.values():
                self._muon(alike, group)
            self._adamw(others, group)
        return loss

    @torch.no_grad()
    def _muon(self, alike: list[Tensor], group: dict[str, Any]) -> None:
        """Matrices of one shape share their products."""
        directions = []
        for each, momentum in zip(alike, self._kept(alike, "momentum"), strict=True):
            assert each.grad is not None
            nesterov = each.grad.lerp(momentum.lerp_(each.grad, 1 - _MOMENTUM), _MOMENTUM)
            directions.append(_as_matrices(nesterov))
        stack = torch.stack(directions)
        steps = orthogonalised(stack.flatten(0, -3)).reshape_as(stack)
        rate = 0.2 * max(stack.shape[-2:]) ** 0.5 * group["lr"]
        for each, step in zip(alike, steps, strict=True):
            each.mul_(1 - group["lr"] * group["weight_decay"]).sub_(step.reshape_as(each), alpha=rate)

    @torch.no_grad()
    def _adamw(self, parameters: list[Tensor], group: dict[str, Any]) -> None:
        adamw(
            parameters,
            [each.grad for each in parameters if each.grad is not None],
            self._kept(parameters, "exp_avg"),
            self._kept(parameters, "exp_avg_sq"),
            [],
            self._kept(parameters, "step", lambda _: torch.zeros(())),
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    def _kept(
        self, parameters: list[Tensor], name: str, first: Callable[[Tensor], Tensor] = torch.zeros_like
    ) -> list[Tensor]:
        for each in parameters:
            if name not in self.state[each]:
                self.state[each][name] = first(each)
        return [self.state[each][name] for each in parameters]
