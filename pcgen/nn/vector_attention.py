"""Point Transformer's attention (Zhao et al., ICCV 2021), in the form that SnowflakeNet uses."""

from torch import Tensor, nn

from pcgen import ops
from pcgen.nn.dense import mlp
from pcgen.nn.edge_conv import neighbour_indices

_NEIGHBOURS = 16


class VectorAttention(nn.Module):
    """Each channel attends to a point's neighbours by itself, and the result is added to the value.

    As in SnowflakeNet's code, a point keeps its own value: the neighbours give only their positions.
    """

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(in_width, width) for _ in range(3))
        self.position = mlp([3, width, width], norm=True)
        self.weights = mlp([width, 4 * width, width], norm=True)

    def forward(self, points: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """`(B, N, width)`, from `(B, N, 3)` points and three `(B, N, in_width)` features."""
        near = neighbour_indices(points, points, _NEIGHBOURS)  # (B, N, k)
        position = self.position(points[:, :, None] - ops.group_points(points, near))  # (B, N, k, width)
        relation = self.query(query)[:, :, None] - ops.group_points(self.key(key), near)
        return self.value(value) + (self.weights(relation + position).softmax(2) * position).sum(2)
