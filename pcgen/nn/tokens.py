"""What a decoder attends to: any encoder's features, brought to one width."""

import torch
from torch import Tensor, nn

from pcgen.model import Encoder, Features
from pcgen.nn.dense import RowNorm, mlp
from pcgen.nn.thinning import thin


class TokenEmbedding(nn.Module):
    """At most `count` of an encoder's tokens, each with its position, and less a share `dropout` in training.

    Channels are standardised first: a frozen encoder's are mostly the same for every picture.
    """

    def __init__(self, encoder: Encoder, width: int, count: int, dropout: float = 0.0) -> None:
        super().__init__()
        if not (count >= 1 and 0 <= dropout < 1):
            raise ValueError("there must be at least one token, and their dropout is from 0 to below 1")
        self.count, self.dropout = count, dropout
        self.what = _standardised_linear(encoder.token_width, width)
        self.where = mlp([2 if encoder.reads == "image" else 3, width, width], activation=nn.GELU)
        self.norm = nn.LayerNorm(width)
        self.whole = _standardised_linear(encoder.width, width)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """The tokens `(B, T, width)`, and the pooled code `(B, width)`."""
        tokens, positions = features.tokens, features.positions
        count = min(tokens.shape[1], self.count)
        if self.training:
            count = max(round(count * (1 - self.dropout)), 1)
        kept = thin(torch.arange(tokens.shape[1], device=tokens.device)[None], count, self.training)[0]
        # Positions are stretched, so that a new MLP already bends within the picture.
        tokens = self.what(tokens[:, kept]) + self.where(4 * positions[:, kept])
        return self.norm(tokens), self.whole(features.code)


def _standardised_linear(before: int, after: int) -> nn.Module:
    return nn.Sequential(RowNorm(before, affine=False), nn.Linear(before, after))
