import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from pcgen import Inputs, Model, Objective, Output, ops
from pcgen.nn import PointDeconvolution, SnowflakeEncoder, SnowflakeSeeds, farthest, thin


class SnowflakeNet(Model):
    """SnowflakeNet: seeds, merged with the scan, split again and again like a growing snowflake.

    Widths and losses follow the authors' code: the seeds and each step are held to the truth, thinned to
    their size by farthest-point sampling, and the scan must lie on the output.

    Args:
        factors: Children of a point at each step. The model makes up to 2 x seeds x their product of points.
        seeds: Size of the seed cloud. Twice as many points start the splitting, and the encoder's groups.
        width: Features of a point. Every other width is in proportion.
        squared: Whether the distance from the scan to the output is squared. Make it agree with task.loss.
    """

    paper = "Xiang et al., ICCV 2021"
    reads = ("points",)

    def __init__(
        self, factors: tuple[int, ...] = (1, 4, 8), seeds: int = 256, width: int = 128, squared: bool = True
    ) -> None:
        super().__init__()
        if min(factors, default=0) < 1 or seeds < 2 or width < 4:
            raise ValueError("it needs factors of 1 or more, 2 seeds or more, and a width of 4 or more")
        self.start_points, self.squared = 2 * seeds, squared
        self.max_points = self.start_points * math.prod(factors)
        self.encoder = SnowflakeEncoder(width, self.start_points)
        self.seeds = SnowflakeSeeds(width, seeds)
        self.steps = nn.ModuleList(PointDeconvolution(width, factor) for factor in factors)

    def forward(self, inputs: Inputs) -> Output:
        output = self._grow(inputs)
        return replace(output, points=thin(output.points, inputs.num_points, random=self.training))

    def _grow(self, inputs: Inputs) -> Output:
        assert inputs.points is not None
        code = self.encoder(inputs.points)[:, None]  # (B, 1, C)
        clouds = [self.seeds(code)]
        scan = inputs.points.repeat(1, math.ceil(clouds[0].shape[1] / inputs.points.shape[1]), 1)  # If tiny
        points, key = farthest(torch.cat([clouds[0], scan], 1), self.start_points), None
        for step in self.steps:
            points, key = step(points, code, key)
            clouds.append(points)
        return Output(points, stages=tuple(clouds[:-1]), code=code[:, 0])

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        assert inputs.points is not None
        output = self._grow(inputs)
        even = farthest(target, output.stages[-1].shape[1])  # Any first part of it is such a sample too.
        terms = {
            f"stage{number}": objective.distance(stage, even[:, : stage.shape[1]])
            for number, stage in enumerate(output.stages, 1)
        }
        matching = ops.chamfer_distance(inputs.points, output.points, squared=self.squared, one_way=True)
        points = thin(output.points, inputs.num_points, random=self.training)
        return terms | objective(Output(points, code=output.code), target) | {"matching": matching.mean()}
