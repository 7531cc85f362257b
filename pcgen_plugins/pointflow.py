import math

import torch
from torch import Tensor

from pcgen import Inputs, Model, Objective, Output
from pcgen.nn import ContinuousFlow, EncoderSpec, create_encoder, mlp

_ENCODER = {"name": "pointnet", "hidden": [128, 128, 256], "width": 512}


class PointFlow(Model):
    """PointFlow: a shape is a density of points, which a continuous flow makes from Gaussian noise.

    It learns by maximum likelihood, and so takes no `task.loss`. As a generator it is a variational
    auto-encoder, and a second flow learns the density of the codes.

    Where the paper is silent: an image's features pass through the same head as a cloud's; the flow's first
    norm standardises the data, so clouds stay in the unit ball; and evaluation decodes the mean code, from
    noise that `variant` fixes.

    Args:
        encoder: Name of the image or point encoder.
        generative: Also learn a prior over the codes, from which new shapes can be drawn.
        head: Widths of the layers after the encoder. The last is the code's.
        hidden: Hidden widths of the points' flow.
        prior_hidden: Hidden widths of the codes' flow.
        tolerance: Of the ODE solver. A higher one takes fewer steps, but its gradients are less true.
    """

    paper = "Yang et al., ICCV 2019"
    varies = True
    uses_objective = False

    def __init__(
        self,
        encoder: EncoderSpec = _ENCODER,
        generative: bool = False,
        head: tuple[int, ...] = (256, 128, 128),
        hidden: tuple[int, ...] = (512, 512, 512),
        prior_hidden: tuple[int, ...] = (256, 256),
        tolerance: float = 1e-5,
    ) -> None:
        super().__init__()
        if not head:
            raise ValueError("head needs at least one width, the code's")
        self.encoder, self.code_width = create_encoder(encoder), head[-1]
        self.mean = mlp([self.encoder.width, *head], norm=True)
        self.flow = ContinuousFlow(3, self.code_width, hidden, tolerance)
        self.generative = generative
        if generative:
            self.log_variance = mlp([self.encoder.width, *head], norm=True)
            self.prior = ContinuousFlow(self.code_width, 0, prior_hidden, tolerance)

    def forward(self, inputs: Inputs) -> Output:
        code = self.mean(self.encoder(inputs))  # (B, C)
        generator = None if self.training else torch.Generator().manual_seed(inputs.variant)
        noise = torch.randn(inputs.num_points, 3, generator=generator).to(code.device)
        return Output(self.flow.generate(noise.expand(len(code), -1, -1), code), code=code)

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        """The negative evidence lower bound, in nats a shape. An auto-encoder has only its first term."""
        features = self.encoder(inputs)
        code, terms = self.mean(features), {}
        if self.generative:
            log_variance = self.log_variance(features).float()
            code = code + (log_variance / 2).exp() * torch.randn_like(log_variance)
            terms["prior"] = -self.prior.log_density(code[:, None], _no_code(code)).mean()
            terms["entropy"] = -(log_variance + 1 + math.log(2 * math.pi)).sum(1).mean() / 2
        return {"points": -self.flow.log_density(target[:, : inputs.num_points], code).sum(1).mean(), **terms}

    def sample(self, count: int, num_points: int) -> Tensor | None:
        if not self.generative:
            return None
        device = self.flow.root_of_end.device
        noise = torch.randn(count, 1, self.code_width).to(device)  # Drawn on the CPU, alike for every device
        code = self.prior.generate(noise, _no_code(noise))[:, 0]  # (count, C)
        return self.flow.generate(torch.randn(count, num_points, 3).to(device), code)


def _no_code(like: Tensor) -> Tensor:
    return like.new_empty(len(like), 0)
