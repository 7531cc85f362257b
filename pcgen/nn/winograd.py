"""3 x 3 convolutions in a quarter of the multiplications: F(4 x 4, 3 x 3) of Lavin and Gray (2016).

Each 6 x 6 tile of a map, and each filter, is transformed to 36 values. One matrix product per value sums over
the channels, and the results are transformed to 4 x 4 outputs. On a GPU, that is left to cuDNN.
"""

import math
from functools import cached_property, lru_cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pcgen.ops.eager import plain_gradients

# With infinity, where the polynomials are evaluated. These round less than the usual 0, ±1 and ±2.
_NODES = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)
_TILES_AT_ONCE = 4096  # Bounds the memory that transformed maps take.


def tile_count(*sides: int) -> int:
    return math.prod(-(-side // 4) for side in sides)


def _evaluation(terms: int) -> Tensor:
    """`(6, terms)`, from a polynomial's coefficients to its values at the nodes."""
    rows = [[node**power for power in range(terms)] for node in _NODES]
    return torch.tensor([*rows, [0] * (terms - 1) + [1]], dtype=torch.float64, device="cpu")


class _Transform:
    """A sparse matrix between one map's pixels and its tiles' values, which also does the padding.

    `embedding_bag` applies it to all channels in one pass. Dense products would need copies of the tiles.
    A large map's tables take megabytes, so each direction's is built only if it is used.
    """

    def __init__(self, height: int, width: int, matrix: Tensor, dtype: torch.dtype) -> None:
        self.height, self.width, self.matrix, self.dtype = height, width, matrix, dtype
        self.pixels, self.tiles = height * width, tile_count(height, width)

    def spread(self, maps: Tensor) -> Tensor:
        """`(B * pixels, C)` to `(36, B * tiles, C)`."""
        pixel, weights, counts = self.by_value
        sources = torch.arange(0, len(maps), self.pixels, dtype=torch.int32)[:, None] + pixel
        return _weighted_sums(maps, sources, weights, counts).unflatten(0, (-1, 36)).transpose(0, 1)

    def collect(self, values: Tensor) -> Tensor:
        """The transpose of `spread`."""
        tile, node, weights, counts = self.by_pixel
        rows = values.shape[1]
        sources = torch.arange(0, rows, self.tiles, dtype=torch.int32)[:, None] + (node * rows + tile)
        return _weighted_sums(values.flatten(0, 1), sources, weights, counts)

    @cached_property
    def by_value(self) -> tuple[Tensor, ...]:
        """Each entry's pixel and weight, and each value's count of entries."""
        tile, node, pixel, weights = self._entries()
        order = (value := 36 * tile + node).argsort(stable=True)
        return pixel[order], weights[order], value.bincount(minlength=36 * self.tiles).int()

    @cached_property
    def by_pixel(self) -> tuple[Tensor, ...]:
        """Each entry's tile, node and weight, and each pixel's count of entries."""
        tile, node, pixel, weights = self._entries()
        order = pixel.argsort(stable=True)
        return tile[order], node[order], weights[order], pixel.bincount(minlength=self.pixels).int()

    def _entries(self) -> tuple[Tensor, ...]:
        *down, down_weights = _along(self.height, self.matrix)
        *across, across_weights = _along(self.width, self.matrix)
        axes = zip(down, across, (tile_count(self.width), 6, self.width), strict=True)
        places = [(y.int()[:, None] * count + x.int()).flatten() for y, x, count in axes]
        return *places, torch.outer(down_weights, across_weights).flatten().to(self.dtype)


def _weighted_sums(rows: Tensor, sources: Tensor, weights: Tensor, counts: Tensor) -> Tensor:
    counts, weights = counts.repeat(len(sources)), weights.repeat(len(sources))
    starts = counts.cumsum(0, dtype=torch.int32) - counts
    return functional.embedding_bag(
        sources.flatten(), rows.detach().contiguous(), starts, mode="sum", per_sample_weights=weights
    )


def _along(side: int, matrix: Tensor) -> tuple[Tensor, ...]:
    """The tile, node, pixel and weight of each entry of a `(6, taps)` matrix, slid along one axis."""
    tile, node, tap = (matrix.abs() > 1e-9).expand(tile_count(side), -1, -1).nonzero().T
    pixel = 4 * tile + tap - int(matrix.shape[1] == 6)  # Input tiles start in the padding.
    inside = (pixel >= 0) & (pixel < side)
    return tile[inside], node[inside], pixel[inside], matrix[node, tap][inside]


@lru_cache(maxsize=32)
def _transforms(height: int, width: int, dtype: torch.dtype) -> list[_Transform]:
    """The paper's B and A for a whole map, and its G."""
    inputs, outputs, taps = _evaluation(6).inverse().T, _evaluation(4), _evaluation(3)
    return [
        _Transform(*each, dtype) for each in [(height, width, inputs), (height, width, outputs), (3, 3, taps)]
    ]


def _plain(size: tuple[int, int], maps: Tensor, filters: Tensor) -> Tensor:
    maps, filters = maps.unflatten(0, (-1, *size)), filters.unflatten(0, (-1, 3, 3))
    return functional.conv2d(maps.movedim(3, 1), filters.movedim(3, 1), padding=1).movedim(1, 3).flatten(0, 2)


class _Convolution(torch.autograd.Function):
    """`(B * H * W, C)` maps and `(O * 9, C)` filters to `(B * H * W, O)`.

    Transformed, both are several times as large, so the backward pass transforms them again.
    """

    @staticmethod
    def forward(ctx: Any, maps: Tensor, filters: Tensor, size: tuple[int, int]) -> Tensor:
        inputs, outputs, taps = _transforms(*size, maps.dtype)
        ctx.save_for_backward(maps, filters)
        ctx.size = size
        return outputs.collect(inputs.spread(maps).bmm(taps.spread(filters).mT))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (maps, filters), (inputs, outputs, taps) = ctx.saved_tensors, _transforms(*ctx.size, gradient.dtype)
        if torch.is_grad_enabled():
            return *plain_gradients(partial(_plain, ctx.size), (maps, filters), gradient), None
        gradient = outputs.spread(gradient)  # (36, B * tiles, O)
        of_maps = of_filters = None
        if ctx.needs_input_grad[0]:
            of_maps = inputs.collect(gradient.bmm(taps.spread(filters)))
        if ctx.needs_input_grad[1]:
            of_filters = taps.collect(gradient.mT.bmm(inputs.spread(maps)))
        return of_maps, of_filters, None


def winograd_conv2d(maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`conv2d(maps, weight, bias, padding=1)` on the CPU. Tensors whose channels lie last are not copied."""
    batch, _, height, width = maps.shape
    rows, filters = maps.permute(0, 2, 3, 1).flatten(0, 2), weight.permute(0, 2, 3, 1).flatten(0, 2)
    at_once = max(_TILES_AT_ONCE // tile_count(height, width), 1)
    if batch > at_once:
        parts = rows.split(at_once * height * width)
        rows = torch.cat([_Convolution.apply(part, filters, (height, width)) for part in parts])
    else:
        rows = _Convolution.apply(rows, filters, (height, width))
    if bias is not None:
        rows += bias
    return rows.view(batch, height, width, -1).permute(0, 3, 1, 2)
