"""The other layers that pcgen computes in a way of its own, as published."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen.nn.image_encoder import ImageEncoder
from pcgen.nn.seeds import CodeToMap, SeedPropagation, resize
from pcgen_plugins.pointcapsnet import PointCapsNet


def plain_on_joined(layers: nn.Module, *parts: Tensor) -> Tensor:
    shape = torch.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return layers(torch.cat([part.expand(*shape, -1) for part in parts], -1))


class PlainImageEncoder(ImageEncoder):
    """timm's network, on the whole batch at once."""

    def run_trunk(self, image: Tensor, to_keep: bool = False) -> Tensor:
        if (size := self._input_size(image)) != image.shape[2:]:
            image = functional.interpolate(image, size, mode="bilinear", antialias=not self.patch)
        return self.trunk((image - self.mean) / self.std)

    def _run_head(self, trunk_output: Tensor) -> Tensor:
        return self._with_channels_last(self.head(trunk_output))


class PlainCodeToMap(CodeToMap):
    forward = nn.ConvTranspose2d.forward


class PlainSeedPropagation(SeedPropagation):
    def forward(self, code: Tensor, seeds: Tensor, coarser: Tensor | None) -> Tensor:
        size, layer = seeds.shape[2:], self.linear
        parts = [code[:, :, None, None].expand(-1, -1, *size), seeds]
        joined = torch.cat(parts if coarser is None else [*parts, resize(coarser, size)], 1)
        return self.norm(functional.conv2d(joined, layer.weight[:, :, None, None], layer.bias)).relu()


class PlainPointCapsNet(PointCapsNet):
    def route(self, primary: Tensor) -> Tensor:
        """With every vote formed, as in Sabour, Frosst and Hinton (2017)."""
        votes = torch.einsum("jdik,bik->bjid", self.votes.unflatten(2, primary.shape[1:]), primary)

        def latent(logits: Tensor, votes: Tensor) -> Tensor:
            total = (logits.softmax(1)[..., None] * votes).sum(2)
            squared = total.square().sum(2, keepdim=True)
            return squared / (1 + squared) * total / squared.sqrt()

        fixed, logits = votes.detach(), torch.zeros_like(votes[..., 0])
        for _ in range(2):
            logits = logits + torch.einsum("bjd,bjid->bji", latent(logits, fixed), fixed)
        return latent(logits, votes)


FORMS = PlainImageEncoder, PlainCodeToMap, PlainSeedPropagation, PlainPointCapsNet
