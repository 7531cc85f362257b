"""PSG-Net's layers: maps of seeds that are generated from a code, and features passed along them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """With the corners aligned, or else a much larger map would repeat its border's cells."""
    return functional.interpolate(maps, tuple(size), mode="bilinear", align_corners=True)


def cut_into_patches(maps: Tensor, patches: int, num_points: int) -> Tensor:
    """`(B, C, H, W)` resized and cut into blocks, `(B, patches, n, C)`, of at least `num_points` in all."""
    count = math.ceil(num_points / patches)
    down = max(each for each in range(1, math.isqrt(patches) + 1) if patches % each == 0)
    rows = math.isqrt(count)
    columns, across = math.ceil(count / rows), patches // down
    cells = resize(maps, (down * rows, across * columns)).unflatten(3, (across, -1)).unflatten(2, (down, -1))
    cells = cells.permute(0, 2, 4, 3, 5, 1).flatten(3, 4).flatten(1, 2)  # (B, patches, rows * columns, C)
    return cells[:, :, torch.arange(count, device=maps.device) * (rows * columns) // count]


class CodeToMap(nn.ConvTranspose2d):
    """On a single cell, a transposed convolution is one matrix product, which is several times as fast."""

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        assert self.bias is not None
        cells = (input.flatten(1) @ self.weight.flatten(1)).unflatten(1, self.weight.shape[1:])
        return cells + self.bias[:, None, None]


class SeedGeneration(nn.Module):
    """Transposed convolutions from a code to maps of 6 x 6 seeds, then 12 x 12, and so on."""

    def __init__(self, code_width: int, widths: Sequence[int], linear_end: bool) -> None:
        super().__init__()
        convolutions: list[nn.ConvTranspose2d] = [CodeToMap(code_width, widths[0], 6)]
        convolutions += [nn.ConvTranspose2d(*pair, 4, stride=2, padding=1) for pair in pairwise(widths)]
        self.layers = nn.ModuleList(
            each
            if linear_end and each is convolutions[-1]
            else nn.Sequential(each, nn.BatchNorm2d(each.out_channels), nn.ReLU())
            for each in convolutions
        )

    def forward(self, code: Tensor) -> list[Tensor]:
        maps = [code[:, :, None, None]]
        for layer in self.layers:
            maps.append(layer(maps[-1]).contiguous(memory_format=torch.channels_last))
        return maps[1:]


def _on_cells(maps: Tensor, weight: Tensor) -> Tensor:
    """A 1 x 1 convolution, with channels last."""
    return functional.linear(maps.movedim(1, 3), weight).movedim(3, 1)


class SeedPropagation(nn.Module):
    """A 1 x 1 convolution, batch norm and ReLU on the code, the seeds and the resized coarser features.

    The weight is split. The code's part runs once per shape, and the coarser features' part before they are
    resized, on a quarter of the cells.
    """

    def __init__(self, code_width: int, seed_width: int, coarser_width: int, out_width: int) -> None:
        super().__init__()
        self.widths = [code_width, seed_width, coarser_width]
        self.linear, self.norm = nn.Linear(sum(self.widths), out_width), nn.BatchNorm2d(out_width)
        # Drawn as one matrix, the code's many values would drown the seeds', and most points would start
        # in one clump, which Chamfer distance is slow to undo.
        for part, gain in zip(self.linear.weight.data.split(self.widths, 1), (0.1, 1, 1), strict=True):
            part.uniform_(-gain, gain).div_(part.shape[1] ** 0.5)

    def forward(self, code: Tensor, seeds: Tensor, coarser: Tensor | None) -> Tensor:
        of_code, of_seeds, of_coarser = self.linear.weight.split(self.widths, 1)
        features = (
            _on_cells(seeds, of_seeds) + functional.linear(code, of_code, self.linear.bias)[..., None, None]
        )
        if coarser is not None:
            features += resize(_on_cells(coarser, of_coarser), seeds.shape[2:])
        return self.norm(features).relu_()
