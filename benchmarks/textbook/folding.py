"""Folding decoders as published: the code repeated and joined to each point, patch by patch."""

import torch
from torch import Tensor, nn

from pcgen.nn.attentional_folding import AttentionalFolding
from pcgen.nn.folding import Folding
from pcgen.nn.patch_mlp import PatchMLP


def _layer(weight: Tensor, bias: Tensor) -> nn.Conv1d:
    layer = nn.Conv1d(weight.shape[1], weight.shape[0], 1, device=weight.device, dtype=weight.dtype)
    layer.load_state_dict({"weight": weight[..., None], "bias": bias[:, 0]})
    return layer


def _activation(fused: nn.Module, patch: int, width: int) -> list[nn.Module]:
    if not isinstance(fused, nn.BatchNorm1d):
        return [nn.ReLU()]
    norm = nn.BatchNorm1d(width).to(fused.weight)
    state = fused.state_dict().items()
    norm.load_state_dict({key: value.view(-1, width)[patch] if value.ndim else value for key, value in state})
    return [norm, nn.ReLU()]


def plain_mlp(fused: PatchMLP, patch: int) -> nn.Sequential:
    layers = []
    for depth, (weight, bias) in enumerate(zip(fused.weights, fused.biases, strict=True)):
        layers.append(_layer(weight[patch], bias[patch]))
        if depth < len(fused.norms):
            layers += _activation(fused.norms[depth], patch, weight.shape[1])
    return nn.Sequential(*layers, *[nn.Tanh()] * fused.tanh)


def _plain_mlps(fused: PatchMLP) -> nn.ModuleList:
    return nn.ModuleList(plain_mlp(fused, patch) for patch in range(len(fused.weights[0])))


def _points_of(points: Tensor, patch: int) -> Tensor:
    """`(1 or B, D, n)`, from points that the shapes share or not."""
    return points[patch][None] if points.ndim == 3 else points[:, patch].mT


class PlainPatchMLP(nn.Module):
    def __init__(self, fused: PatchMLP) -> None:
        super().__init__()
        self.patches = _plain_mlps(fused)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([mlp(own[None]) for mlp, own in zip(self.patches, features, strict=True)])


class PlainFolding(nn.Module):
    def __init__(self, fused: Folding) -> None:
        super().__init__()
        first = torch.cat([fused.code_weight, fused.point_weight], 2)
        self.patches = nn.ModuleList(
            nn.Sequential(
                _layer(weight, fused.bias[patch]),
                *_activation(fused.norm, patch, len(weight)),
                *plain_mlp(fused.rest, patch),
            )
            for patch, weight in enumerate(first)
        )

    def forward(self, code: Tensor, points: Tensor) -> Tensor:
        folded = []
        for patch, mlp in enumerate(self.patches):
            own = _points_of(points, patch).expand(len(code), -1, -1)
            repeated = (code if code.ndim == 2 else code[:, patch])[:, :, None].repeat(1, 1, own.shape[2])
            folded.append(mlp(torch.cat([repeated, own], 1)).mT)  # (B, n, out)
        return torch.stack(folded, 1)


class PlainAttentionalFolding(nn.Module):
    """The dissertation's equations 6.6 to 6.9."""

    def __init__(self, fused: AttentionalFolding) -> None:
        super().__init__()
        self.f, self.g, self.h = _plain_mlps(fused.f), _plain_mlps(fused.g), _plain_mlps(fused.h)
        self.qkv = nn.ParameterList(each.detach().clone() for each in fused.qkv) if fused.attention else None
        self.widths = fused.widths

    def forward(self, code: Tensor, points: Tensor) -> Tensor:
        folded = []
        for patch, (f, g, h) in enumerate(zip(self.f, self.g, self.h, strict=True)):
            fused = (f(code[:, :, None]) + g(_points_of(points, patch))).mT  # (B, n, width)
            if self.qkv:
                queries, keys, values = (fused @ self.qkv[patch]).split(self.widths, 2)
                fused = fused + (queries @ keys.mT / keys.shape[2] ** 0.5).softmax(2) @ values
            folded.append(h(fused.mT).mT)
        return torch.stack(folded, 1)
