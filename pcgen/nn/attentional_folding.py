"""The attentional folding module (Lin, dissertation, UT Dallas 2022, section 6.1.3).

In the shapes below, P counts patches, B shapes and n the points of one patch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from pcgen.nn.patch_mlp import PatchMLP, patch_weights

_SCORES_AT_ONCE = 2**21


class AttentionalFolding(nn.Module):
    """`h(attention(D') + D')` for each patch, where `D' = f(code) + g(point)`.

    Keys and values are made of `g` alone: the code adds the same amount to all of a query's scores, which
    softmax ignores, and to all values, which passes through their weighted mean.
    """

    def __init__(
        self,
        patches: int,
        code_width: int,
        point_width: int,
        width: int,
        key_width: int,
        hidden: Sequence[int],
        attention: bool = True,
    ) -> None:
        super().__init__()
        if not 0 < key_width <= width:
            raise ValueError(f"key_width must be from 1 to the width, {width}, got {key_width}")
        self.f = PatchMLP(patches, [code_width, width, width], norm=False, tanh=False)
        self.g = PatchMLP(patches, [point_width, width, width], norm=False, tanh=False)
        self.h = PatchMLP(patches, [width, *hidden, 3])
        self.patches, self.attention, self.widths = patches, attention, (key_width, key_width, width)
        if attention:
            self.qkv = patch_weights(patches, width, sum(self.widths), fan_in=width)

    def forward(self, code: Tensor, points: Tensor) -> Tensor:
        """`(B, P, n, 3)`, from `code` `(B, C)` and `points` as `Folding` takes them."""
        points = points[:, :, None] if points.ndim == 3 else points.permute(1, 3, 0, 2)  # (P, D, 1 or B, n)
        f = self.f(code.T.expand(self.patches, -1, -1)).mT[:, :, None]  # (P, B, 1, width)
        g = self.g(points.flatten(2)).mT.unflatten(1, points.shape[2:])  # (P, 1 or B, n, width)
        fused = self._attend(f, g) if self.attention else f + g  # (P, B, n, width)
        return self.h(fused.flatten(1, 2).mT).unflatten(2, fused.shape[1:3]).permute(2, 0, 3, 1)

    def _attend(self, f: Tensor, g: Tensor) -> Tensor:
        (f_query, _, f_value), (g_query, keys, values) = (self._project(each) for each in (f, g))
        queries = (f_query + g_query).reshape(
            self.patches, keys.shape[1], -1, keys.shape[3]
        )  # By set of keys
        attended = self._attention(queries * keys.shape[3] ** -0.5, keys, values)
        return attended.reshape(self.patches, -1, *g.shape[2:]) + g + (f + f_value)

    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """In linear memory, unless it learns. The CPU's fused kernel wants keys as wide as the values."""
        if not queries.is_cpu or torch.compiler.is_exporting():
            return scaled_dot_product_attention(queries, keys, values, scale=1.0)
        parts = queries.split(max(_SCORES_AT_ONCE // keys.shape[:3].numel(), 64), 2)
        return torch.cat([(part @ keys.mT).softmax(3) @ values for part in parts], 2)

    def _project(self, features: Tensor) -> tuple[Tensor, ...]:
        projected = torch.bmm(features.flatten(1, 2), self.qkv).unflatten(1, features.shape[1:3])
        return projected.split_with_sizes(self.widths, 3)
