"""A picture encoder that is cheap enough to learn from scratch on a CPU."""

import torch
from torch import Tensor, nn

from pcgen.errors import PcgenError
from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.dense import normed_mlp
from pcgen.nn.tokens import cell_positions

_CELLS = 16  # A side of the first map has so many. Each later stage halves it.


def _convolution(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(before, after, kernel, stride, padding=(kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class _Stage(nn.Module):
    def __init__(self, down: nn.Module, channels: int, blocks: int) -> None:
        super().__init__()
        self.down, self.blocks = down, nn.ModuleList(_convolution(channels, channels) for _ in range(blocks))

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.down(maps)
        for block in self.blocks:
            maps = maps + block(maps)
        return maps


class SmallCNN(Encoder):
    """Three residual stages. Its tokens are the second's 8 x 8 cells, each joined to the third's over it.

    The code reads the last map cell by cell, since an average would forget where the outline lies.

    Args:
        width: Size of the code.
        channels: Of the first stage. Each later one has twice as many.
        blocks: Residual convolutions in each stage.
        size: The side that pictures are resized to; a multiple of 32.
    """

    reads = "image"

    def __init__(self, width: int = 128, channels: int = 32, blocks: int = 1, size: int = 64) -> None:
        super().__init__()
        if min(width, channels, blocks + 1, size) < 1 or size % (2 * _CELLS):
            raise PcgenError("small_cnn needs positive widths, and a `size` that is a multiple of 32.")
        stride, (first, second, third) = size // _CELLS, (channels, 2 * channels, 4 * channels)
        self.size, self.width = size, width
        self.token_width, self.map_widths = second + third, (second, third)
        self.first = _Stage(_convolution(3, first, 2 * stride, stride), first, blocks)
        self.second = _Stage(_convolution(first, second, stride=2), second, blocks)
        self.third = _Stage(_convolution(second, third, stride=2), third, blocks)
        self.to_code = normed_mlp([third * (_CELLS // 4) ** 2, width])
        self.to(memory_format=torch.channels_last)

    def features(self, inputs: Inputs) -> Features:
        assert inputs.image is not None
        image = 1 - inputs.image  # Padding then continues a white background.
        if image.shape[2:] != (self.size, self.size):
            image = nn.functional.interpolate(image, (self.size, self.size), mode="bilinear", antialias=True)
        fine = self.second(self.first(image.contiguous(memory_format=torch.channels_last)))  # (B, C, 8, 8)
        coarse = self.third(fine)  # (B, 2 * C, 4, 4)
        cells = torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2.0)], 1)
        tokens = cells.permute(0, 2, 3, 1).flatten(1, 2)  # (B, 64, 3 * C)
        positions = cell_positions(fine).to(fine.dtype)
        return Features(
            self.to_code(coarse.permute(0, 2, 3, 1).flatten(1)), tokens, positions, (fine, coarse)
        )
