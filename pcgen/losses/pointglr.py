"""The losses that PointGLR adds to reconstruction (Rao et al., CVPR 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen.errors import PcgenError
from pcgen.losses.objective import Term
from pcgen.model import Model, Output
from pcgen.nn.edge_conv import neighbour_indices
from pcgen.nn.folding import Folding
from pcgen.nn.graph_encoder import local_covariance
from pcgen.nn.pointglr import PointGLR, join_levels

SHARPNESS = 64  # What cosines are multiplied by, to become logits
NORMAL_NEIGHBOURS = 16


@torch.no_grad()
def estimate_normals(points: Tensor) -> Tensor:
    """`(B, N, 3)` unit directions, of either sign, in which each point's neighbours spread least.

    That direction dominates the powers of the covariance's adjugate. `eigh` would make a GPU wait.
    """
    with torch.autocast(points.device.type, enabled=False):
        covariance = local_covariance(points, neighbour_indices(points, points, NORMAL_NEIGHBOURS))
        power = torch.linalg.cross(covariance.roll(-1, 2), covariance.roll(-2, 2))  # (B, N, 3, 3)
        for _ in range(6):
            power = power / power.abs().sum((2, 3), keepdim=True).clamp_min(1e-30)
            power = power @ power
        longest = power.diagonal(dim1=2, dim2=3).argmax(2)
        return functional.normalize(power.take_along_dim(longest[..., None, None], 2)[:, :, 0], dim=2)


def local_to_global(levels: Sequence[Tensor]) -> Tensor:
    """At each place of each local level, a shape's global feature must pick its own out of the batch's."""
    whole = levels[-1][:, 0]  # (B, C)
    logits = [SHARPNESS * torch.einsum("ac,bnc->abn", whole, level) for level in levels[:-1]]
    return -torch.stack([each.log_softmax(1).diagonal().mean() for each in logits]).sum()


class PointGLRLosses(Term):
    """Local-to-global reasoning on the levels of a `pointglr` encoder, plus normal estimation from its code.

    The true normals come from local PCA of the target. They have no sign, so their loss is 1 - |cosine|.
    """

    def attach(self, model: Model, classes: int) -> None:
        encoders = [part for part in model.modules() if isinstance(part, PointGLR)]
        if len(encoders) != 1:
            raise PcgenError(
                "task.loss.pointglr needs one encoder of that name. Pass --model.encoder pointglr."
            )
        if len(model.phases()) > 1 or "support" in model.required_inputs():  # Some steps would skip it.
            raise PcgenError(
                "task.loss.pointglr needs a model with one phase and no support set, as psgnet is."
            )
        encoders[0].projections.register_forward_hook(self._keep)
        self.normals = Folding(1, encoders[0].width, 3, [512, 256], tanh=False)

    def _keep(self, projections: nn.Module, given: object, levels: list[Tensor]) -> None:
        self.levels = levels

    def forward(self, output: Output, target: Tensor) -> Tensor:
        normals = self.normals(join_levels(self.levels), target[:, None])[:, 0]  # (B, M, 3)
        cosines = functional.cosine_similarity(normals, estimate_normals(target), dim=2)
        return local_to_global(self.levels) + 1 - cosines.abs().mean()
