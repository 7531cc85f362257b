"""Which way a pictured shape faces, as a choice of its own."""

import torch
from torch import Tensor, nn

from pcgen.model import Features
from pcgen.nn.dense import mlp
from pcgen.nn.penalties import add_penalty

_WEIGHT = 0.003  # Of the guess's cross-entropy, beside a Chamfer distance of about 0.005


class Heading(nn.Module):
    """Guesses which of the `(V, 3, 3)` `cameras` took a picture, and tells where its tokens' rays then run.

    A decoder that is told this need not learn every shape again from each side.
    """

    cameras: Tensor

    def __init__(self, cameras: Tensor, code_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("cameras", cameras)
        self.guess = nn.Linear(code_width, len(cameras))
        self.of_picture = nn.Parameter(0.15 * torch.randn(len(cameras), width))
        self.of_ray = mlp([6, 64, width], activation=nn.GELU)

    def forward(self, features: Features, camera: Tensor | None) -> tuple[Tensor, Tensor]:
        """`(B, T, width)` for the tokens, and `(B, width)` for the picture.

        The true `camera` replaces the guess, and teaches it. Without one, the shape's loss does.
        """
        logits = self.guess(features.code)  # (B, V)
        if camera is not None:
            add_penalty("heading", _WEIGHT * nn.functional.cross_entropy(logits, camera))
        chosen = logits.argmax(1) if camera is None else camera
        choice = (chosen[:, None] == torch.arange(len(self.cameras), device=chosen.device)).to(logits.dtype)
        if camera is None:  # The value stays that of the one choice, but gets a gradient.
            chances = logits.softmax(1)
            choice = choice + (chances - chances.detach())
        x, down = features.positions[0, :, :, None].unbind(1)  # (T, 1), the same in every picture
        right, up, towards = self.cameras[:, :, None].unbind(1)  # (V, 1, 3)
        origins = 3 * (x * right - down * up)  # (V, T, 3), spread so that a new MLP already bends
        rays = self.of_ray(torch.cat([origins, towards.expand_as(origins)], 2))
        return torch.einsum("bv,vtc->btc", choice, rays), choice @ self.of_picture
