from dataclasses import replace

import torch
from torch import Tensor

from pcgen import Inputs, Model, Objective, Output
from pcgen.nn import EncoderSpec, Folding, create_encoder, mlp, thin

_FINE_WEIGHTS = (0.01, 0.1, 0.5, 1.0)


class PCN(Model):
    """PCN: a fully connected coarse cloud, then a small grid folded round each of its points.

    Both clouds are held to the whole truth, as in the authors' Chamfer variant. When fewer points are
    asked for than it makes, only those are folded.

    Args:
        encoder: Name of the point or image encoder.
        coarse_points: Size of the coarse cloud.
        grid: Side of each coarse point's grid. The model makes up to coarse_points x grid² points.
        coarse_hidden: Hidden widths of the coarse decoder.
        fine_hidden: Hidden widths of the folding.
        ramp: The steps at which the fine cloud's weight in the loss rises from 0.01 to 0.1, 0.5 and 1.
    """

    paper = "Yuan et al., 3DV 2018"
    grid: Tensor
    fine_weights: Tensor
    ramp: Tensor
    steps: Tensor

    def __init__(
        self,
        encoder: EncoderSpec = "pcn",
        coarse_points: int = 1024,
        grid: int = 4,
        coarse_hidden: tuple[int, ...] = (1024, 1024),
        fine_hidden: tuple[int, ...] = (512, 512),
        ramp: tuple[int, int, int] = (10_000, 20_000, 50_000),
    ) -> None:
        super().__init__()
        if grid < 1:
            raise ValueError(f"grid must be at least 1, not {grid}")
        self.max_points = coarse_points * grid**2
        self.encoder = create_encoder(encoder)
        self.coarse = mlp([self.encoder.width, *coarse_hidden, 3 * coarse_points])
        self.fold = Folding(1, self.encoder.width, 5, fine_hidden, norm=False, tanh=False)
        side = torch.linspace(-0.05, 0.05, grid)
        self.register_buffer("grid", torch.cartesian_prod(side, side), persistent=False)
        self.register_buffer("fine_weights", torch.tensor(_FINE_WEIGHTS), persistent=False)
        self.register_buffer("ramp", torch.tensor(ramp), persistent=False)
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, inputs: Inputs) -> Output:
        code = self.encoder(inputs)  # (B, C)
        coarse = self.coarse(code).unflatten(1, (-1, 3))  # (B, M, 3)
        cells = len(self.grid)
        pairs = torch.arange(coarse.shape[1] * cells, device=code.device)
        pairs = thin(pairs[None], inputs.num_points, random=self.training)[0]  # (N,)
        centres, grid = coarse[:, pairs // cells], self.grid[pairs % cells].expand(code.shape[0], -1, -1)
        offsets = self.fold(code, torch.cat([grid, centres], 2)[:, None])[:, 0]  # (B, N, 3)
        return Output(centres + offsets, stages=(coarse,), code=code)

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        output = self(inputs)
        weight = self.fine_weights.take((self.steps >= self.ramp).sum())
        self.steps += int(self.training)
        fine = objective(replace(output, stages=()), target)
        return {"stage1": objective.distance(output.stages[0], target)} | {
            name: weight * value for name, value in fine.items()
        }
