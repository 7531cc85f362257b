import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from pcgen import Figure, Inputs, Objective, Output, Phase
from pcgen.nn import (
    EncoderSpec,
    Folding,
    FoldingModel,
    Template,
    create_encoder,
    create_point_encoder,
    join_patches,
)

_POINTNET = {"name": "pointnet", "tnets": "input"}


class TDPNet(FoldingModel):
    """TDPNet: the picture's code joined with 3-D prototypes, each of which guides its own patches.

    Phase 1 trains a point auto-encoder with one patch. Phase 2 takes the KMeans centroids of each class's
    codes as prototypes, copies that patch into all of the decoder's, and learns from pictures. With several
    classes, the model reads the true label to choose the prototypes.

    As in the paper's text, the decoder has no batch norm, which would subtract a single class's prototypes
    away. Where it is silent: all classes share the decoder; the centroids come from the run's own training
    shapes, even if phase 1 learnt from others; and a class with too few shapes repeats its centroids.

    Args:
        encoder: Name of the image or point encoder.
        point_encoder: Name of phase 1's point encoder.
        prototypes: K, the prototypes of each class.
        patches_per_prototype: P, the patches that each prototype guides.
        hidden: Hidden widths of each patch's MLP.
        frozen: Share of phase 2 for which the prototypes stay fixed: 0 always tunes them, and 1 never.
        pretrain_share: Phase 1's share of the run.
        pretrain_lr: Phase 1's learning rate.
        pretrain_data: Another data set for phase 1. It needs no pictures.
        classes: How many categories there are. A run sets it from its data.
    """

    paper = "Lin, dissertation, UT Dallas 2022, ch. 3"
    reads: tuple[str, ...] = ("label",)
    part_name = "prototype"
    centroids: Tensor

    def __init__(
        self,
        encoder: EncoderSpec = "vgg16_bn.tv_in1k",
        point_encoder: EncoderSpec = _POINTNET,
        prototypes: int = 8,
        patches_per_prototype: int = 4,
        hidden: tuple[int, ...] = (512, 256, 128),
        frozen: float = 0.3,
        pretrain_share: float = 0.5,
        pretrain_lr: float = 1e-3,
        pretrain_data: str | None = None,
        classes: int = 1,
    ) -> None:
        super().__init__(Template("square", prototypes, patches_per_prototype))
        if not (0 <= frozen <= 1 and pretrain_lr > 0):
            raise ValueError("frozen is a share from 0 to 1, and pretrain_lr must be positive")
        self.encoder = create_encoder(encoder)
        self.point_encoder = create_point_encoder(point_encoder, "point_encoder")
        self.reads = self.reads if classes > 1 else ()
        self.frozen, self.pretrain_share = frozen, pretrain_share
        self.pretrain_lr, self.pretrain_data = pretrain_lr, pretrain_data
        width = self.encoder.width + self.point_encoder.width
        self.square, self.one_patch = Template("square", 1), Folding(1, width, 2, hidden, norm=False)
        self.decoder = Folding(self.template.patches, width, 2, hidden, norm=False)
        self.prototypes = nn.Parameter(torch.zeros(classes, prototypes, self.point_encoder.width))
        self.register_buffer("centroids", torch.zeros_like(self.prototypes))  # The prototypes before tuning

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self.encoder(inputs)  # (B, C)
        prototypes = self._of_class(self.prototypes, inputs).expand(code.shape[0], -1, -1)  # (B, K, E)
        fused = torch.cat([code[:, None].expand(-1, self.template.parts, -1), prototypes], 2)
        return self.decoder(fused.repeat_interleave(len(points) // self.template.parts, 1), points), code

    def required_inputs(self) -> set[str]:
        return {self.encoder.reads, *self.reads}

    def phases(self) -> list[Phase]:
        return [
            Phase(
                "autoencoder",
                self.pretrain_share,
                trains=[self.point_encoder, self.square, self.one_patch],
                losses=self._autoencoder_losses,
                on_clouds=True,
                data=self.pretrain_data,
                lr=self.pretrain_lr,
            ),
            Phase(
                "reconstruction",
                trains=[self.encoder, self.template, self.decoder],
                start=self._start_from_autoencoder,
                held=[self.prototypes],
                held_for=self.frozen if self.frozen < 1 else math.inf,  # Even in a last step that runs late
            ),
        ]

    def figures(self, inputs: Inputs) -> dict[str, Figure]:
        """Figure 3.8: the prototypes as phase 1's decoder sees them."""
        figures = {}
        for when, table in {"before": self.centroids, "after": self.prototypes}.items():
            clouds = self._decode_alone(self._of_class(table, inputs)[0], inputs.num_points).points
            figures[f"Prototypes {when} tuning"] = Figure({f"prototype {k}": x for k, x in enumerate(clouds)})
        return {**figures, **super().figures(inputs)}

    def _of_class(self, table: Tensor, inputs: Inputs) -> Tensor:
        if not self.reads:
            return table
        assert inputs.label is not None
        return table.index_select(0, inputs.label)

    def _decode_alone(self, code: Tensor, num_points: int) -> Output:
        fused = nn.functional.pad(code, (self.encoder.width, 0))  # Zeros stand in for the picture's code.
        return join_patches(self.one_patch(fused, self.square(num_points)), num_points, code)

    def _autoencoder_losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        return objective(self._decode_alone(self.point_encoder(inputs), inputs.num_points), target)

    def _start_from_autoencoder(self, batches: Iterable[Inputs]) -> None:
        encoded = [(self.point_encoder(batch), batch.label) for batch in batches]
        codes, labels = (torch.cat(each).cpu() for each in zip(*encoded, strict=True))
        for label, centroids in enumerate(self.centroids):
            own = codes[labels == label]
            centroids.copy_(_centroids(own if len(own) else codes, len(centroids)))
        self.prototypes.copy_(self.centroids)
        for patches, patch in zip(self.decoder.parameters(), self.one_patch.parameters(), strict=True):
            patches.copy_(patch)


def _centroids(codes: Tensor, count: int) -> Tensor:
    from sklearn.cluster import KMeans  # Slow to import

    clusters = min(count, len(codes.unique(dim=0)))
    centres = KMeans(clusters, n_init=10, random_state=0).fit(codes.float().numpy()).cluster_centers_
    return torch.from_numpy(centres)[torch.arange(count) % clusters]
