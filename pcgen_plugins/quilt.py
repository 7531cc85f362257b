import torch
from torch import Tensor, nn

from pcgen import Inputs, cameras, ops
from pcgen.model import Objective
from pcgen.nn import (
    EncoderSpec,
    FoldingModel,
    Heading,
    QueryLayers,
    ShiftedLattice,
    TokenEmbedding,
    create_encoder,
    create_point_encoder,
    fewer_tokens,
    for_each_query,
)

_TOKENS_PER_EXAMPLE = 32
_MIRRORS = ((1.0, 1, 1), (-1, 1, 1), (1, 1, -1), (-1, 1, -1))  # None, in x, in z, and in both
# Each mirror image's share of what all four have in common, and of the three ways in which they can differ
_SHARES = ((1.0, 0.5, 0.5, 0.5), (1, -0.5, 0.5, -0.5), (1, 0.5, -0.5, -0.5), (1, -0.5, -0.5, 0.5))
_TILING_WEIGHT, _TILING_POINTS = 0.3, 512


class Quilt(FoldingModel):
    """Quilt: learnt queries attend to the encoder's tokens, and each lays four flat patches on the shape.

    The papers' models see one pooled code, and run an MLP on every point. Here a transformer decoder works
    on a few queries, and a patch is only a centre and two edges, so that points cost almost nothing. A
    query's patches are mirror images in x and z, plus differences that it also gives: a symmetric shape is
    learnt once for all its sides, and any other can still be made. Of a picture, Quilt first decides from
    which side it was taken.

    Args:
        encoder: Name of the image or point encoder. It must give tokens.
        support: Also attend to tokens of the example clouds, in few-shot reconstruction.
        support_encoder: Name of the examples' point encoder.
        queries: How many sets of four patches there are.
        width: Of tokens and queries; a multiple of 32, which is one attention head's.
        depth: How many transformer layers the queries pass through.
        tokens: The most tokens of the input that are read.
        heading: Whether to decide a picture's side. If the shapes face any which way, that cannot be learnt.
        tiling_steps: For so many steps, a fading loss spreads the patches' centres over the shape. Without
            it, patches grow large and lie on top of one another. Steps before `--init_from` count too.
    """

    paper = "pcgen's own"
    takes_episodes = True
    mirrors: Tensor
    shares: Tensor
    steps: Tensor

    def __init__(
        self,
        encoder: EncoderSpec = "small_cnn",
        support: bool = False,
        support_encoder: EncoderSpec = "pointnet",
        queries: int = 32,
        width: int = 96,
        depth: int = 2,
        tokens: int = 256,
        heading: bool = True,
        tiling_steps: int = 1500,
    ) -> None:
        super().__init__(ShiftedLattice(len(_MIRRORS) * queries))
        if min(tokens, tiling_steps) < 1:
            raise ValueError("tokens and tiling_steps must be positive")
        self.tokens, self.tiling_steps = tokens, tiling_steps
        self.encoder, self.layers = create_encoder(encoder), QueryLayers(width, depth)
        self.embed = TokenEmbedding(self.encoder, width)
        self.heading = self.support_encoder = self.embed_support = None
        if heading and self.encoder.reads == "image":
            self.heading = Heading(torch.tensor(cameras().tolist()), self.encoder.width, width)
        if support:
            self.support_encoder = create_point_encoder(support_encoder, "support_encoder")
            self.embed_support = TokenEmbedding(self.support_encoder, width)
            self.reads = ("support",)
        self.queries = nn.Parameter(torch.randn(queries, width) / 2)
        # Patches start small and scattered, whatever the input.
        self.start = nn.Parameter(torch.randn(queries, 3, 3) * torch.tensor([[0.25], [0.05], [0.05]]))
        self.head = nn.Linear(width, len(_MIRRORS) * 9, bias=False)
        self.head.weight.data /= 10
        self.register_buffer("mirrors", torch.tensor(_MIRRORS)[:, None, None], persistent=False)
        self.register_buffer("shares", torch.tensor(_SHARES), persistent=False)
        self.register_buffer("steps", torch.tensor(0))

    def required_inputs(self) -> set[str]:
        return {self.encoder.reads, *self.reads}

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        features = fewer_tokens(self.encoder.features(inputs), self.tokens, self.training)
        tokens, code = self.embed(features)  # (B, T, C), (B, C)
        if self.heading:
            rays, side = self.heading(features, inputs.camera)
            tokens, code = tokens + rays, code + 2 * side
        if self.support_encoder and self.embed_support:
            assert inputs.support is not None
            shown = self.support_encoder.features(inputs.support)
            theirs, codes = (
                for_each_query(each.unflatten(0, (inputs.episodes, -1)), code.shape[0])
                for each in self.embed_support(fewer_tokens(shown, _TOKENS_PER_EXAMPLE, self.training))
            )  # (B, K, t, C), (B, K, C)
            tokens, code = torch.cat([tokens, theirs.flatten(1, 2)], 1), code + codes.mean(1)
        queries = self.layers(self.queries + code[:, None] / 2, tokens)  # (B, Q, C)

        parts = self.head(queries).unflatten(2, (-1, 3, 3))  # (B, Q, 4, 3, 3): a centre and two edges each
        patches = (torch.einsum("mk,bqkec->bmqec", self.shares, parts) + self.start) * self.mirrors
        square = nn.functional.pad(2 * points.mT - 1, (1, 0), value=1)  # (4 * Q, n, 3)
        return torch.einsum("pne,bpec->bpnc", square, patches.flatten(1, 2)), features.code

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        output = self(inputs)
        count = min(self.template.patches, inputs.num_points)  # In a cloud, the patches take turns.
        centres = output.points[:, : inputs.num_points // count * count].unflatten(1, (-1, count)).mean(1)
        weight = _TILING_WEIGHT * (1 - self.steps / self.tiling_steps).clamp_min(0)
        self.steps += int(self.training)
        tiling = ops.chamfer_distance(centres, target[:, :_TILING_POINTS]).mean()
        return objective(output, target) | {"tiling": weight * tiling}
