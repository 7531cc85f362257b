"""PointFlow's flow as published: autograd gives the trace, and torchdiffeq's defaults solve it."""

import torch
from torch import Tensor

from pcgen.nn.flow import ContinuousFlow


class PlainFlow(ContinuousFlow):
    def _velocity(self, time: Tensor, points: Tensor, code: Tensor) -> Tensor:
        context, net = torch.cat([time.expand(len(code), 1), code], 1)[:, None], self.velocity
        for layer, gate, shift in zip(net.layers, net.gates, net.shifts, strict=True):
            points = layer(points) * gate(context).sigmoid() + shift(context)
            points = points if layer is net.layers[-1] else points.tanh()
        return points

    def _solve(self, points: Tensor, code: Tensor, probes: Tensor, backwards: bool) -> list[Tensor]:
        from torchdiffeq import odeint_adjoint  # Slow to import

        def rates(time: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            learning, trace = torch.is_grad_enabled(), torch.zeros_like(state[1])
            with torch.set_grad_enabled(learning or len(probes) > 0):
                moving = state[0].requires_grad_()
                velocity = self._velocity(time, moving, code)
                for probe in probes:
                    (pulled,) = torch.autograd.grad(velocity, moving, probe, True, create_graph=learning)
                    trace = trace + (pulled * probe).sum(2)
            return velocity, trace

        end = self.root_of_end.square()
        times = torch.stack([torch.zeros_like(end), end])
        paths = odeint_adjoint(
            rates,
            (points, points.new_zeros(points.shape[:2])),
            times.flip(0) if backwards else times,
            rtol=self.tolerance,
            atol=self.tolerance,
            adjoint_params=(code, *self.velocity.parameters()),
        )
        return [path[1] for path in paths]


FORMS = (PlainFlow,)
