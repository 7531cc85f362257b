"""A continuous normalising flow: an ODE that carries points to Gaussian noise, and back.

In the shapes below, B counts shapes, N their points, D a point's dimensions and K probes.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pcgen.errors import PcgenError

_times_slope = torch.ops.aten.tanh_backward  # x (1 - y²), in one pass


class _Standardise(nn.Module):
    """Batch norm on its running statistics even in training, which makes it an invertible affine map."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.log_gain, self.bias = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def _log_scale(self) -> Tensor:
        return self.log_gain - (self.variance + 1e-4).log() / 2

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The mapped points, and the log-determinant of the map."""
        log_scale = self._log_scale()
        mapped = (points - self.mean) * log_scale.exp() + self.bias
        if self.training:
            variance, mean = torch.var_mean(points.detach(), (0, 1), correction=0)
            self.mean.lerp_(mean, 0.1)
            self.variance.lerp_(variance, 0.1)
        return mapped, log_scale.sum()

    def invert(self, mapped: Tensor) -> Tensor:
        return (mapped - self.bias) / self._log_scale().exp() + self.mean


class _Tanh(torch.autograd.Function):
    """tanh of `(B, N, C)` values, and their `(K, B, N, C)` tangents through it.

    Autograd's own second derivative of tanh makes twice as many passes over them.
    """

    @staticmethod
    def forward(context: Any, values: Tensor, tangents: Tensor) -> tuple[Tensor, Tensor]:
        tangents = _times_slope(tangents, values.tanh_())
        context.mark_dirty(values)
        context.save_for_backward(values, tangents)
        return values, tangents

    @staticmethod
    def backward(context: Any, to_values: Tensor, to_tangents: Tensor) -> tuple[Tensor, Tensor]:
        values, tangents = context.saved_tensors
        gradient = _times_slope(to_values, values)
        for each in to_tangents * tangents:
            gradient.addcmul_(each, values, value=-2)
        return gradient, _times_slope(to_tangents, values)


class _Velocity(nn.Module):
    """Linear layers with tanh between, each gated and shifted by the time and the shape's code."""

    def __init__(self, widths: Sequence[int], code_width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.gates = nn.ModuleList(nn.Linear(1 + code_width, width) for width in widths[1:])
        self.shifts = nn.ModuleList(nn.Linear(1 + code_width, width, bias=False) for width in widths[1:])

    def forward(self, time: Tensor, points: Tensor, code: Tensor, probes: Tensor) -> tuple[Tensor, Tensor]:
        """The velocity `(B, N, D)`, and the sum `(B, N)` of `e · J e` over the probes `(K, B, N, D)`.

        `J e` is carried through the layers beside the points. Asking autograd for it would need second
        derivatives in training, and fail in inference mode.
        """
        context = torch.cat([time.expand(len(code), 1), code], 1)[:, None]  # (B, 1, 1 + C)
        tangents = probes
        for layer, gate_of, shift_of in zip(self.layers, self.gates, self.shifts, strict=True):
            gate = gate_of(context).sigmoid()
            weight = layer.weight.T * gate  # (B, in, out). Gating it spares a pass over all the points.
            points = torch.baddbmm(layer.bias * gate + shift_of(context), points, weight)
            tangents = tangents @ weight
            if layer is not self.layers[-1]:
                points, tangents = _Tanh.apply(points, tangents)
        return points, (probes * tangents).sum((0, 3))


class ContinuousFlow(nn.Module):
    """A density over `(B, N, width)` points, given each shape's `(B, code_width)` code.

    It is solved by dopri5 to `tolerance`, in full precision, with adjoint gradients and a learnt end time.
    """

    def __init__(self, width: int, code_width: int, hidden: Sequence[int], tolerance: float) -> None:
        super().__init__()
        if min(width, *hidden, 1) < 1 or not 1e-7 <= tolerance <= 1e-2:
            raise PcgenError("A flow's widths must be at least 1, and its tolerance from 1e-7 to 1e-2.")
        self.tolerance = tolerance
        self.before, self.after = _Standardise(width), _Standardise(width)
        self.velocity = _Velocity([width, *hidden, width], code_width)
        self.root_of_end = nn.Parameter(torch.tensor(math.sqrt(0.5)))

    def log_density(self, points: Tensor, code: Tensor) -> Tensor:
        """`(B, N)`. Exact in evaluation; training estimates the Jacobian's trace with one Gaussian probe."""
        points, first = self.before(points.to(self.root_of_end.dtype))
        if self.training:
            probes = torch.randn_like(points)[None]
        else:
            probes = torch.eye(points.shape[2]).to(points)[:, None, None].expand(-1, *points.shape)
        points, flowed = self._solve(points, code, probes, backwards=False)
        noise, last = self.after(points)
        return first + flowed + last - (noise.square() + math.log(2 * math.pi)).sum(2) / 2

    def generate(self, noise: Tensor, code: Tensor) -> Tensor:
        """The points that flow to this standard Gaussian `noise`."""
        points = self.after.invert(noise)
        no_probes = points.new_empty(0, *points.shape)
        return self.before.invert(self._solve(points, code, no_probes, backwards=True)[0])

    def _solve(self, points: Tensor, code: Tensor, probes: Tensor, backwards: bool) -> list[Tensor]:
        """Where the points end, and the log-determinant of the way there."""
        from torchdiffeq import odeint_adjoint  # Slow to import

        code, end = code.to(points.dtype), self.root_of_end.square()

        def rates(share: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            """By the share of the end time, whose gradient then costs no evaluation of its own."""
            velocity, trace = self.velocity(share * end, state[0], code, probes)
            return velocity * end, trace * end

        shares = torch.arange(2, device=points.device, dtype=points.dtype)
        # The error grows with the step's fifth power. The solver's own guess would cost an evaluation.
        first = {"first_step": 2 * self.tolerance**0.2}
        try:
            with torch.autocast(points.device.type, enabled=False):
                paths = odeint_adjoint(
                    rates,
                    (points, points.new_zeros(points.shape[:2])),
                    shares.flip(0) if backwards else shares,
                    rtol=self.tolerance,
                    atol=self.tolerance,
                    options=first,
                    adjoint_params=(code, end, *self.velocity.parameters()),
                    # Nothing depends on the weights' gradients, so their error need not shorten the steps.
                    adjoint_options=first | {"norm": "seminorm"},
                )
        except AssertionError as error:  # How torchdiffeq reports a state that is not finite
            raise PcgenError("The flow has diverged. Train with a lower optimizer.lr.") from error
        return [path[1] for path in paths]
