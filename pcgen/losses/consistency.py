"""Local semantic consistency (Lin, dissertation, UT Dallas 2022, ch. 6)."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from pcgen import ops
from pcgen.errors import PcgenError
from pcgen.losses.objective import Term
from pcgen.model import Inputs, Model, Objective, Output, Phase
from pcgen.nn.dense import classifier_head
from pcgen.nn.encoders import EncoderSpec, encoder_class
from pcgen.nn.thinning import thin
from pcgen.registry import typed_arguments


def _turns() -> Tensor:
    """`(6, 3, 3)` rotations, which point the up axis along each axis in each direction."""
    cycles = torch.stack([torch.eye(3).roll(shift, 1) for shift in range(3)])
    return torch.cat([cycles, torch.tensor([[-1.0], [-1.0], [1.0]]) * cycles])


class Consistency(Term):
    """Compares a frozen network's features at some generated points with those at their true partners.

    The network is first trained as a classifier of the run's categories. With one category, it learns
    instead which of six ways a turned shape points (Poursaeed et al., 3DV 2020), which needs no labels.

    Where the paper is silent: the features are the network's tokens of the whole cloud, at unit length,
    and their squared difference is averaged over the channels, which puts it on Chamfer's scale.

    Args:
        samples: How many generated points to compare, the paper's rho.
        sampling: How they are chosen.
        pairing: A point's partner is the nearest true point, or its match under the earth mover's distance.
        network: The point encoder that gives the features.
        pretrain_share: The part of the run that trains that network.
    """

    turns: Tensor

    def __init__(
        self,
        samples: int = 200,
        sampling: Literal["random", "farthest"] = "random",
        pairing: Literal["nearest", "matching"] = "nearest",
        network: EncoderSpec = "dgcnn",
        pretrain_share: float = 0.2,
    ) -> None:
        super().__init__()
        if samples < 1:
            raise PcgenError("task.loss.consistency.samples must be at least 1. A weight of 0 turns it off.")
        self.samples, self.sampling, self.pairing = samples, sampling, pairing
        self.pretrain_share = pretrain_share
        arguments = dict(network) if isinstance(network, dict) else {"name": network}
        name = arguments.pop("name", "dgcnn")
        if (encoder := encoder_class(name)).reads != "points":
            raise PcgenError("task.loss.consistency.network must read points, as dgcnn and pointnet2 do.")
        self.network = encoder(**typed_arguments("task.loss.consistency.network", encoder, arguments))
        self.register_buffer("turns", _turns(), persistent=False)

    def attach(self, model: Model, classes: int) -> None:
        self.knows_categories = classes > 1
        self.head = classifier_head(self.network.width, classes if self.knows_categories else len(self.turns))

    def phases(self) -> list[Phase]:
        name = "classifier" if self.knows_categories else "orientation"
        return [
            Phase(name, self.pretrain_share, trains=[self], losses=self._pretraining, on_clouds=True, lr=1e-3)
        ]

    def _pretraining(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        answers = inputs.label
        if not self.knows_categories:
            answers = torch.randint(len(self.turns), target.shape[:1], device=target.device)
            inputs = Inputs(points=(target[..., None] * self.turns[answers, None]).sum(2))
        assert answers is not None
        return {"cross_entropy": functional.cross_entropy(self.head(self.network(inputs)), answers)}

    def classify(self, inputs: Inputs) -> Tensor | None:
        return self.head(self.network(inputs)) if self.knows_categories else None

    def forward(self, output: Output, target: Tensor) -> Tensor:
        # Neighbourhoods are comparable only in equally dense clouds. Any first part of the truth is fair.
        size = min(output.points.shape[1], target.shape[1])
        points, target = thin(output.points.to(target.dtype), size, random=True), target[:, :size]
        with torch.no_grad():
            chosen = self._choose(points, min(self.samples, size))  # (B, samples)
            places = ops.group_points(points, chosen)
            if self.pairing == "nearest":
                partners = ops.knn(places, target, 1).indices[..., 0]
            else:
                partners = ops.best_matching(points, target).gather(1, chosen)
            wanted = self._features_at(ops.group_points(target, partners), target)
        return functional.mse_loss(self._features_at(places, points), wanted)

    def _choose(self, points: Tensor, count: int) -> Tensor:
        if self.sampling == "farthest":
            return ops.farthest_point_sample(points, count)
        return torch.rand(points.shape[:2], device=points.device).topk(count).indices

    def _features_at(self, places: Tensor, cloud: Tensor) -> Tensor:
        """The nearest token: a point's own, unless the network keeps only some points."""
        features = self.network.features(Inputs(points=cloud))
        nearest = ops.knn(places, features.positions.detach(), 1).indices[..., 0]
        return functional.normalize(ops.group_points(features.tokens, nearest), dim=2)
