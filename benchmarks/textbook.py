"""Networks as their papers write them: the code repeated and joined to each point, patch by patch.

They copy their weights from pcgen's models, so tests and benchmarks can hold the two to one function.
"""

import copy

import torch
from torch import Tensor, nn

from pcgen.nn import Folding, PatchMLP, sample_square


def _layer(weight: Tensor, bias: Tensor) -> nn.Conv1d:
    layer = nn.Conv1d(weight.shape[1], weight.shape[0], 1, device=weight.device, dtype=weight.dtype)
    layer.load_state_dict({"weight": weight[..., None], "bias": bias[:, 0]})
    return layer


def _norm(fused: nn.Module, patch: int, width: int) -> list[nn.Module]:
    norm = nn.BatchNorm1d(width).to(fused.weight)
    state = fused.state_dict().items()
    norm.load_state_dict({key: value.view(-1, width)[patch] if value.ndim else value for key, value in state})
    return [norm, nn.ReLU()]


def plain_mlp(fused: PatchMLP, patch: int) -> nn.Sequential:
    layers = []
    for depth, (weight, bias) in enumerate(zip(fused.weights, fused.biases, strict=True)):
        layers.append(_layer(weight[patch], bias[patch]))
        layers += (
            _norm(fused.norms[depth], patch, weight.shape[1]) if depth < len(fused.norms) else [nn.Tanh()]
        )
    return nn.Sequential(*layers)


class PlainFolding(nn.Module):
    def __init__(self, fused: Folding) -> None:
        super().__init__()
        first = torch.cat([fused.code_weight, fused.point_weight], 2)
        self.patches = nn.ModuleList(
            nn.Sequential(
                _layer(weight, fused.bias[patch]),
                *_norm(fused.norm, patch, len(weight)),
                *plain_mlp(fused.rest, patch),
            )
            for patch, weight in enumerate(first)
        )

    def forward(self, code: Tensor, points: Tensor) -> Tensor:
        folded = []
        for mlp, patch in zip(self.patches, points, strict=True):
            joined = torch.cat(
                [code[:, :, None].repeat(1, 1, patch.shape[1]), patch.repeat(len(code), 1, 1)], 1
            )
            folded.append(mlp(joined).transpose(1, 2))  # (B, n, 3)
        return torch.stack(folded, 1)


def plain_pointnet(encoder: nn.Module, points: Tensor) -> Tensor:
    features = encoder.norm(encoder.last(encoder.mlp(points.flatten(0, 1))))  # (B * N, width)
    return features.unflatten(0, points.shape[:2]).max(1).values


class PlainLShap(nn.Module):
    """The whole encoder runs in every step, in torch's default memory layout."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(model.encoder).to(memory_format=torch.contiguous_format)
        self.psi = nn.ModuleList(plain_mlp(model.psi, primitive) for primitive in range(model.primitives))
        self.phi = PlainFolding(model.phi)

    def forward(self, source: Tensor, num_points: int) -> Tensor:
        encoder = self.encoder
        if encoder.reads == "points":
            code = plain_pointnet(encoder, source)
        else:
            code = encoder.head(encoder.trunk((source - encoder.mean) / encoder.std)).mean((2, 3))
        squares = sample_square(len(self.phi.patches), num_points, self.training, like=code)
        primitives = [psi(own) for psi, own in zip(self.psi, squares.chunk(len(self.psi)), strict=True)]
        return self.phi(code, torch.cat(primitives)).transpose(1, 2).flatten(1, 2)
