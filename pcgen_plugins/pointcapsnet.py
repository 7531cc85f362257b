import math

import torch
from torch import Tensor, nn

from pcgen import Inputs, Model, Output
from pcgen.nn import EncoderSpec, Folding, create_encoder, join_patches, sample_square

_PRIMARY_WIDTH = 16
_ROUNDS = 3
# The paper's 16 max-pooled branches of 1,024 channels, side by side, are one wide PointNet.
_ENCODER = {"name": "pointnet", "width": 1024 * _PRIMARY_WIDTH}


class PointCapsNet(Model):
    """3D-PointCapsNet: features are routed to latent capsules, and each capsule is folded into a part.

    Every 16 values of the encoder's code are one primary capsule. As in the authors' code, only the last of
    three routing rounds passes gradient.

    Where the paper is silent: one draw of points of the square serves the whole batch, and evaluation uses
    a fixed lattice; each MLP folds more of them when one a capsule is too few. `Output.patch` is the capsule.

    Args:
        encoder: Name of the image or point encoder.
        capsules: How many latent capsules there are.
        capsule_width: Size of each.
        patches: How many MLPs fold every capsule.
        hidden: Hidden widths of each MLP.
    """

    paper = "Zhao et al., CVPR 2019"

    def __init__(
        self,
        encoder: EncoderSpec = _ENCODER,
        capsules: int = 64,
        capsule_width: int = 64,
        patches: int = 32,
        hidden: tuple[int, ...] = (66, 33, 16),
    ) -> None:
        super().__init__()
        self.encoder, self.patches = create_encoder(encoder), patches
        if self.encoder.width % _PRIMARY_WIDTH or min(capsules, capsule_width) < 1:
            raise ValueError("the encoder's width must be a multiple of 16, and capsules cannot be empty")
        self.votes = nn.Parameter(0.01 * torch.randn(capsules, capsule_width, self.encoder.width))
        self.folding = Folding(patches, capsule_width, 2, hidden)

    def forward(self, inputs: Inputs) -> Output:
        primary = _squash(self.encoder(inputs).unflatten(1, (-1, _PRIMARY_WIDTH)))  # (B, I, 16)
        latent = self.route(primary)  # (B, J, D)
        batch, capsules, _ = latent.shape
        count = math.ceil(inputs.num_points / (capsules * self.patches))
        squares = sample_square(self.patches, self.patches * count * capsules, self.training, like=latent)
        squares = squares.unflatten(2, (count, capsules)).permute(3, 0, 2, 1)  # (J, P, n, 2)
        folded = self.folding(latent.flatten(0, 1), squares.repeat(batch, 1, 1, 1))  # (B * J, P, n, 3)
        parts = folded.transpose(1, 2).flatten(1, 2).unflatten(0, (batch, capsules))  # (B, J, n * P, 3)
        return join_patches(parts, inputs.num_points, latent.flatten(1))

    def route(self, primary: Tensor) -> Tensor:
        """Dynamic routing from I primary capsules u to J latent capsules v.

        The votes `W u`, `(B, J, I, D)`, are never formed: a weighted sum of them is `W (c u)`, and their
        agreement with v is `u · (Wᵀ v)`.
        """

        def gather(logits: Tensor, primary: Tensor, weight: Tensor) -> Tensor:
            weighted = logits.softmax(0)[..., None] * primary  # (J, B, I, 16)
            return _squash(weighted.flatten(2) @ weight.mT)  # (J, B, D)

        fixed, weight = primary.detach(), self.votes.detach()
        logits = fixed.new_zeros(len(weight), *fixed.shape[:2])  # (J, B, I)
        for _ in range(_ROUNDS - 1):
            logits = logits + ((gather(logits, fixed, weight) @ weight).view(-1, *fixed.shape) * fixed).sum(3)
        return gather(logits, primary, self.votes).transpose(0, 1)


def _squash(vectors: Tensor) -> Tensor:
    """The same directions, with lengths below 1."""
    length = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors * (length / (1 + length.square()))
