"""What a decoder attends to: any encoder's features, brought to one width."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from pcgen.model import Encoder, Features
from pcgen.nn.dense import RowNorm, mlp
from pcgen.nn.thinning import thin


def cell_positions(maps: Tensor) -> Tensor:
    """`(B, H * W, 2)` for `(B, C, H, W)` maps: row by row, as x and y from -1 to 1."""
    y, x = ((torch.arange(size, device=maps.device) + 0.5) / size * 2 - 1 for size in maps.shape[2:])
    return torch.cartesian_prod(y, x).flip(1).expand(maps.shape[0], -1, -1)


def fewer_tokens(features: Features, count: int, random: bool) -> Features:
    """At most `count` of them, the same of every shape in the batch."""
    tokens, positions = features.tokens, features.positions
    if tokens.shape[1] <= count:
        return features
    kept = thin(torch.arange(tokens.shape[1], device=tokens.device)[None], count, random)[0]
    return replace(features, tokens=tokens[:, kept], positions=positions[:, kept])


class TokenEmbedding(nn.Module):
    """An encoder's tokens, each with its position.

    Channels are standardised first: a frozen encoder's are mostly the same for every picture.
    """

    def __init__(self, encoder: Encoder, width: int) -> None:
        super().__init__()
        self.is_grid = encoder.reads == "image"
        self.what = _standardised_linear(encoder.token_width, width)
        self.where = mlp([2 if self.is_grid else 3, width, width], activation=nn.GELU)
        self.norm = nn.LayerNorm(width)
        self.whole = _standardised_linear(encoder.width, width)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """The tokens `(B, T, width)`, and the pooled code `(B, width)`."""
        positions = features.positions[:1] if self.is_grid else features.positions
        # Positions are stretched, so that a new MLP already bends within the picture.
        return self.norm(self.what(features.tokens) + self.where(4 * positions)), self.whole(features.code)


def _standardised_linear(before: int, after: int) -> nn.Module:
    return nn.Sequential(RowNorm(before, affine=False), nn.Linear(before, after))
