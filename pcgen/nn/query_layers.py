"""A transformer decoder for a few queries."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from pcgen.nn.dense import mlp

HEAD_WIDTH = 32


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Multi-head attention, from and to `(B, length, width)`."""
    queries, keys, values = (
        each.unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2) for each in (queries, keys, values)
    )  # (B, heads, length, HEAD_WIDTH)
    return scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.ask, self.hear, self.agree = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.talk = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(3))
        self.think = mlp([width, 2 * width, width])

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        first, second, third = self.norms
        queries = queries + self.hear(_attend(self.ask(first(queries)), keys, values))
        normed = second(queries)
        queries = queries + self.agree(_attend(*(project(normed) for project in self.talk)))
        return queries + self.think(third(queries))


class QueryLayers(nn.Module):
    """In each layer, queries attend to the tokens, then to one another, and pass through an MLP.

    All layers share the tokens' keys and values, which would otherwise cost as much as the queries' own work.
    """

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        if min(width, depth) < 1 or width % HEAD_WIDTH:
            raise ValueError(f"depth must be positive, and width a positive multiple of {HEAD_WIDTH}")
        self.keys, self.values = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.layers, self.norm = nn.ModuleList(_Layer(width) for _ in range(depth)), nn.LayerNorm(width)

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        """`(B, Q, width)` queries, after reading `(B, T, width)` tokens."""
        keys, values = self.keys(tokens), self.values(tokens)
        for layer in self.layers:
            queries = layer(queries, keys, values)
        return self.norm(queries)
