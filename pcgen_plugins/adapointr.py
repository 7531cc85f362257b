from functools import partial

import torch
from torch import Tensor, nn

from pcgen import Inputs, Model, Objective, Output, ops
from pcgen.nn import GeometryBlock, Grouper, farthest, mlp, on_joined, thin, token_graph

_gelu_mlp = partial(mlp, activation=nn.GELU)


class AdaPoinTr(Model):
    """AdaPoinTr: a transformer that translates a scan's groups of points into the whole shape's.

    Queries are chosen among predicted points and the scan's own, and each becomes a patch. In training,
    noisy queries on the scan must also recover the true surface round them.

    Widths follow the authors' code. There, as here, the queries' ranking is a hard choice that no gradient
    reaches, so its weights stay as drawn. Noisy queries take no part in the head's pooling, so that the
    others' patches are the same with them as without.

    Args:
        queries: How many patches to make. Half as many tokens describe the scan, and an eighth as many
            queries are noisy.
        patch_points: Points of a patch. The model makes up to queries x patch_points points.
        width: Features of a token.
        heads: Attention heads, which must divide the width.
        encoder_depth: Blocks of the encoder.
        decoder_depth: Blocks of the decoder.
        code_width: Size of the global features.
    """

    paper = "Yu et al., TPAMI 2023"
    reads = ("points",)

    def __init__(
        self,
        queries: int = 512,
        patch_points: int = 32,
        width: int = 384,
        heads: int = 6,
        encoder_depth: int = 6,
        decoder_depth: int = 8,
        code_width: int = 1024,
    ) -> None:
        super().__init__()
        if queries < 8 or min(heads, encoder_depth, decoder_depth) < 1 or width % heads:
            raise ValueError(
                "it needs 8 queries or more, depths of 1 or more, and heads that divide the width"
            )
        self.queries, self.max_points = queries, queries * patch_points
        self.grouper = Grouper(queries // 2)
        self.embed = _gelu_mlp([Grouper.width, code_width // 2, width])
        self.position = _gelu_mlp([3, 128, width])
        self.encoder = nn.ModuleList(
            GeometryBlock(width, heads, local=at == 0) for at in range(encoder_depth)
        )
        self.widen = _gelu_mlp([width, code_width, code_width])
        self.propose = _gelu_mlp([code_width, code_width, 3 * queries])
        self.rank = _gelu_mlp([3, 256, 256, 1]).requires_grad_(False)
        self.ask = _gelu_mlp([3 + code_width, code_width, code_width, width])
        self.decoder = nn.ModuleList(
            GeometryBlock(width, heads, at == 0, cross=True) for at in range(decoder_depth)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer.bias is not None and layer is not self.grouper.embed:
                nn.init.normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)
        self.summarise = mlp([width, code_width, code_width], True, partial(nn.LeakyReLU, 0.2))
        self.reduce = nn.Linear(width + 3 + code_width, width)
        self.rebuild = _gelu_mlp([2 * width, code_width // 2, 3 * patch_points])

    def forward(self, inputs: Inputs) -> Output:
        return self._complete(inputs, denoise=False)[0]

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        output, noisy, patches = self._complete(inputs, denoise=True)
        near = ops.knn(noisy.detach(), target, min(patches.shape[2], target.shape[1])).indices
        denoising = objective.distance(patches.flatten(0, 1), ops.group_points(target, near).flatten(0, 1))
        return objective(output, target) | {"denoising": 0.5 * denoising}

    def _complete(self, inputs: Inputs, denoise: bool) -> tuple[Output, Tensor, Tensor]:
        """The output, the noisy queries' points `(B, D, 3)`, and their patches `(B, D, patch_points, 3)`."""
        assert inputs.points is not None
        centres, features = self.grouper(inputs.points)
        memory, graph = self.embed(features) + self.position(centres), token_graph(centres, centres)
        for block in self.encoder:
            memory = block(memory, graph)  # (B, T, width)
        code = self.widen(memory).amax(1)  # (B, code_width)

        count = self.queries
        points = coarse = self._choose(torch.cat([self.propose(code).unflatten(1, (-1, 3)), centres], 1))
        if denoise:
            noisy = farthest(centres, count // 8)
            points = torch.cat([coarse, noisy + (0.01 * torch.randn_like(noisy)).clamp(-0.05, 0.05)], 1)
        tokens = on_joined(self.ask, points, code[:, None])  # (B, Q + D, width)
        graph, to_memory = token_graph(points, points, points.shape[1] - count), token_graph(points, centres)
        for block in self.decoder:
            tokens = block(tokens, graph, memory, to_memory)

        summary = self.summarise(tokens[:, :count]).amax(1, keepdim=True)
        tokens = on_joined(self.reduce, tokens, points, summary)
        offsets = on_joined(self.rebuild, tokens, tokens[:, :count].amax(1, keepdim=True))
        patches = points[:, :, None] + offsets.unflatten(2, (-1, 3))  # (B, Q + D, patch_points, 3)
        dense = thin(patches[:, :count].flatten(1, 2), inputs.num_points, random=self.training)
        return Output(dense, stages=(coarse,), code=code), points[:, count:], patches[:, count:]

    def _choose(self, candidates: Tensor) -> Tensor:
        """The best ranked, in their own order: in that of rank, rounding would shuffle near ties."""
        with torch.no_grad(), torch.autocast(candidates.device.type, enabled=False):
            best = self.rank(candidates)[..., 0].topk(self.queries).indices.sort().values
        return ops.group_points(candidates, best)
