import math
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from pcgen import Inputs, Model, Objective, Output, ops
from pcgen.nn import DenseDecoder, EncoderSpec, create_encoder, quick_convolutions, thin


class PSGN(Model):
    """PSGN, or PointSetNet: a deconvolution branch draws a map of points, and a dense one adds the rest.

    It predicts several shapes for each picture, and only the nearest is penalised (the min-of-N loss), so
    that the others are free to be other plausible shapes.

    As in the dissertation, a pretrained VGG-16 reads the picture, and the noise is added to its pixels, so
    the trunk's output cannot be cached. Where that is silent: the encoder's last map is enlarged twice, with
    a skip from the stage before; the result is resized to a grid of two points a cell, which holds the
    paper's three quarters of the cloud; and evaluation adds noise too, fixed by `variant`.

    Args:
        encoder: Name of a convolutional image encoder.
        points: How many points the two branches make together.
        channels: Width of each deconvolution step.
        hidden: Hidden widths of the dense branch.
        draws: The N of min-of-N. With 1, there is no noise and the loss is the plain one.
        noise: Standard deviation of the noise, on pixels from 0 to 1.
    """

    paper = "Fan et al., CVPR 2017"
    reads = ("image",)

    def __init__(
        self,
        encoder: EncoderSpec = "vgg16_bn.tv_in1k",
        points: int = 2048,
        channels: tuple[int, ...] = (256, 128),
        hidden: tuple[int, ...] = (2048, 1024),
        draws: int = 2,
        noise: float = 0.1,
    ) -> None:
        super().__init__()
        if points < 16 or draws < 1 or not noise > 0 or min(channels, default=0) < 1:
            raise ValueError("it needs 16 points or more, and positive draws, noise and channels")
        self.encoder = create_encoder(encoder)
        if not (map_widths := getattr(self.encoder, "map_widths", ())):
            raise ValueError("it decodes a picture's feature maps, so choose a convolutional image encoder")
        self.max_points, self.draws, self.noise, self.varies = points, draws, noise, draws > 1
        self.side = round(math.sqrt(3 / 4 * points / 2))

        last, *earlier = reversed(map_widths)
        self.enlarge = nn.ModuleList(
            nn.ConvTranspose2d(*pair, 5, 2, 2, 1) for pair in pairwise([last, *channels])
        )
        self.skips = nn.ModuleList(_conv(*pair) for pair in zip(earlier, channels, strict=False))
        self.refine = nn.ModuleList(_conv(width, width) for width in channels)
        self.to_points = nn.Sequential(_conv(channels[-1], channels[-1]), nn.ReLU(), _conv(channels[-1], 6))
        self.to(memory_format=torch.channels_last)
        self.dense_points = points - 2 * self.side**2
        self.dense = DenseDecoder([self.encoder.width, *hidden], self.dense_points, norm=False)

    def forward(self, inputs: Inputs) -> Output:
        features = self.encoder.features(self._perturb(inputs) if self.varies else inputs)
        with quick_convolutions(features.code, features.code.shape[0]):
            drawn = self._deconvolve(features.maps)  # (B, 2 * side², 3)
        points = torch.cat([drawn, self.dense(features.code, self.dense_points)], 1)
        return Output(thin(points, inputs.num_points, random=self.training), code=features.code)

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        """The objective of each shape's nearest draw, by Chamfer distance."""
        if not self.varies:
            return super().losses(inputs, target, objective)
        assert inputs.image is not None
        output, batch = self(replace(inputs, image=inputs.image.repeat(self.draws, 1, 1, 1))), len(target)
        distances = ops.chamfer_distance(output.points.detach(), target.repeat(self.draws, 1, 1))
        best = distances.view(self.draws, batch).argmin(0) * batch + torch.arange(batch, device=target.device)
        assert output.code is not None
        return objective(Output(output.points[best], code=output.code[best]), target)

    def _perturb(self, inputs: Inputs) -> Inputs:
        assert inputs.image is not None
        if self.training:
            noise = torch.randn_like(inputs.image)
        else:  # One draw for all, so that a shape does not depend on its place in the batch
            noise = _fixed_noise(inputs.variant, *inputs.image.shape[1:]).to(inputs.image)
        return replace(inputs, image=inputs.image + self.noise * noise)

    def _deconvolve(self, maps: tuple[Tensor, ...]) -> Tensor:
        grid, *earlier = reversed(maps)
        for step, (enlarge, refine) in enumerate(zip(self.enlarge, self.refine, strict=True)):
            grid = enlarge(grid)  # (B, C, 2H, 2W)
            if step < len(self.skips):
                grid = _resize(grid, *earlier[step].shape[2:]) + self.skips[step](earlier[step])
            grid = refine(grid.relu()).relu()
        grid = self.to_points(_resize(grid, self.side, self.side))  # (B, 6, side, side)
        return grid.permute(0, 2, 3, 1).reshape(grid.shape[0], -1, 3)


@lru_cache(maxsize=1)
def _fixed_noise(variant: int, *shape: int) -> Tensor:
    """Kept, since an exported graph can hold the draw but not its generator."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(variant))


def _conv(before: int, after: int) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, padding=1)


def _resize(grid: Tensor, *size: int) -> Tensor:
    return grid if grid.shape[2:] == size else nn.functional.interpolate(grid, size, mode="bilinear")
