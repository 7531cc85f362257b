from typing import Literal

import torch
from torch import Tensor, nn

from pcgen import Figure, Inputs, Model, Output
from pcgen.nn import (
    EncoderSpec,
    Folding,
    SeedGeneration,
    SeedPropagation,
    Template,
    create_encoder,
    cut_into_patches,
    join_patches,
    normed_mlp,
    resize,
)


class PSGNet(Model):
    """PSG-Net: points grow from seeds that are generated from the shape's code, not from a fixed square.

    The paper gives no widths. Here four layers make maps of 6, 12, 24 and 48 seeds a side, which comes to
    the published 7.6M parameters, and the last layer works per point. Other output sizes resize the last map.
    In the ablations, the last propagated features join the seeds of the first fold, and 2-D seeds have no
    batch norm or ReLU. Each of several patches folds one block of the map.

    Args:
        encoder: Name of the image or point encoder.
        code: Size of the code, which one more layer makes from the encoder's; null keeps the encoder's own.
        seeds: Generated from the code, or else ablation A's grid or B's random points, which need a folding
            decoder and no propagation.
        seed_width: Channels of the last map of seeds: 2 in ablation C2.
        generator: Channels of the maps before it.
        propagation: How many seed feature propagation modules there are.
        decoder: What makes points of seeds: the paper's point generation layers, the ablations' two folds,
            or AtlasNet's one.
        patches: How many patches the folding decoders have.
        hidden: Hidden widths of each fold.
    """

    paper = "Yang et al., ICCV 2021"

    def __init__(
        self,
        encoder: EncoderSpec = "pointnet2",
        code: int | None = 512,
        seeds: Literal["generated", "grid", "random"] = "generated",
        seed_width: int = 32,
        generator: tuple[int, ...] = (256, 128, 64),
        propagation: int = 3,
        decoder: Literal["psg", "foldingnet", "atlasnet"] = "psg",
        patches: int = 1,
        hidden: tuple[int, ...] = (512, 512),
    ) -> None:
        super().__init__()
        if not 0 <= propagation <= len(generator) or min(seed_width, patches, *generator) < 1:
            raise ValueError(f"propagation must be 0 to {len(generator)}, and widths and patches positive")
        if (decoder == "psg" and patches > 1) or (seeds != "generated" and (propagation or decoder == "psg")):
            raise ValueError("patches and fixed seeds need another decoder, and fixed seeds propagation 0")
        self.encoder, self.patches = create_encoder(encoder), patches
        self.to_code = normed_mlp([self.encoder.width, *([] if code is None else [code])])
        code, widths = code or self.encoder.width, [*generator, seed_width]
        half, generated = (code + 1) // 2, seeds == "generated"
        self.sgm = SeedGeneration(code, widths, linear_end=seed_width == 2) if generated else None
        self.template = None if generated else Template("grid" if seeds == "grid" else "square", patches)
        self.sfpms = nn.ModuleList(
            SeedPropagation(code, width, half if index else 0, half)
            for index, width in enumerate(widths[-1 - propagation : -1])
        )
        propagated, self.folds = half if propagation else 0, nn.ModuleList()
        if decoder == "psg":
            self.generation = SeedPropagation(code, seed_width, propagated, half)
            self.to_points = nn.Conv2d(half, 3, 1)
            self.to_points.weight.data /= 4  # So that the first clouds lie within the unit ball
        else:
            first = seed_width + propagated if generated else 2
            for width in [first] if decoder == "atlasnet" else [first, 3]:
                self.folds.append(Folding(patches, code, width, hidden, tanh=decoder == "atlasnet"))

    def forward(self, inputs: Inputs) -> Output:
        code = self.to_code(self.encoder(inputs))  # (B, C)
        if self.template is not None:
            points = self.template(inputs.num_points)  # (P, 2, n)
        else:
            points = cut_into_patches(self._grow(code), self.patches, inputs.num_points)  # (B, P, n, D)
        for fold in self.folds:
            points = fold(code, points)
        return join_patches(points, inputs.num_points, code)

    def _grow(self, code: Tensor) -> Tensor:
        """A `(B, D, 48, 48)` map of points, or of what the folds start from."""
        assert self.sgm is not None
        *earlier, seeds = self.sgm(code)
        features = None
        for sfpm, coarse_seeds in zip(self.sfpms, earlier[len(earlier) - len(self.sfpms) :], strict=True):
            features = sfpm(code, coarse_seeds, features)
        if not self.folds:  # A linear layer commutes with the resizing, which is cheaper on three channels.
            return self.to_points(self.generation(code, seeds, features))
        return seeds if features is None else torch.cat([seeds, resize(features, seeds.shape[2:])], 1)

    def figures(self, inputs: Inputs) -> dict[str, Figure]:
        """The paper's Figure 6. Seeds with more than three channels are shown on their principal axes."""
        output = self(inputs)
        if self.sgm is not None:
            seeds = cut_into_patches(self.sgm(output.code)[-1], self.patches, inputs.num_points)
        else:
            assert self.template is not None
            seeds = self.template(inputs.num_points).mT[None]
        cloud = join_patches(seeds, inputs.num_points, seeds).points[0].float()
        cloud = cloud - cloud.mean(0)
        if cloud.shape[1] > 3:
            cloud = cloud @ torch.linalg.svd(cloud, full_matrices=False).Vh[:3].T
        cloud = nn.functional.pad(cloud, (0, 3 - cloud.shape[1])) / cloud.norm(dim=1).max().clamp_min(1e-12)
        bands = torch.arange(len(cloud), device=cloud.device) * 8 // len(cloud)  # The same in both clouds
        clouds = {"seeds": cloud, "their points": output.points[0]}
        return {"Seeds": Figure(clouds, dict.fromkeys(clouds, bands))}
