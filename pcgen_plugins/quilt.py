import torch
from torch import Tensor, nn

from pcgen import Inputs
from pcgen.nn import (
    EncoderSpec,
    FoldingModel,
    ShiftedLattice,
    TokenEmbedding,
    create_encoder,
    create_point_encoder,
    for_each_query,
    mlp,
)

_DINOV2 = {"name": "vit_small_patch14_dinov2.lvd142m", "frozen": "all", "blocks": 9}
_HEAD_WIDTH, _TOKENS_PER_EXAMPLE = 32, 32
_BENDS = 16  # Learnt functions of the square, which follow the constant and the two linear ones


class Quilt(FoldingModel):
    """Quilt: learnt queries attend to the encoder's tokens, and each lays a pair of patches on the shape.

    The papers' models see one pooled code, and run an MLP on every point. Here a transformer decoder works
    on a few queries, and a patch is only a weighted sum of learnt functions of the unit square, so that
    points cost almost nothing. A pair is a patch and its mirror image in x, plus a difference that the query
    also gives: a symmetric shape is learnt once for both its halves, and any other can still be made.

    Args:
        encoder: Name of the image or point encoder. It must give tokens.
        support: Also attend to tokens of the example clouds, in few-shot reconstruction.
        support_encoder: Name of the examples' point encoder.
        queries: How many pairs of patches there are.
        width: Of tokens and queries; a multiple of 32, which is one attention head's.
        depth: How many transformer layers the queries pass through.
        tokens: The most tokens of the input that are read.
        token_dropout: The share of them that each training step leaves out.
    """

    paper = "pcgen's own"
    takes_episodes = True
    mirror: Tensor

    def __init__(
        self,
        encoder: EncoderSpec = _DINOV2,
        support: bool = False,
        support_encoder: EncoderSpec = "pointnet",
        queries: int = 32,
        width: int = 128,
        depth: int = 3,
        tokens: int = 256,
        token_dropout: float = 0.25,
    ) -> None:
        super().__init__(ShiftedLattice(2 * queries))
        if min(width, depth) < 1 or width % _HEAD_WIDTH:
            raise ValueError(f"depth must be positive, and width a positive multiple of {_HEAD_WIDTH}")
        self.encoder = create_encoder(encoder)
        self.embed = TokenEmbedding(self.encoder, width, tokens, token_dropout)
        self.support_encoder = self.embed_support = None
        if support:
            self.support_encoder = create_point_encoder(support_encoder, "support_encoder")
            self.embed_support = TokenEmbedding(self.support_encoder, width, _TOKENS_PER_EXAMPLE)
            self.reads = ("support",)
        self.queries = nn.Parameter(torch.randn(queries, width) / 2)
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(
                width, width // _HEAD_WIDTH, 2 * width, dropout=0.0, batch_first=True, norm_first=True
            )
            for _ in range(depth)
        )
        self.bends = mlp([2, 64, _BENDS], activation=nn.GELU)
        # Patches start small, flat and scattered, whatever the input.
        spread = torch.tensor([0.25, 0.05, 0.05, *[0.0] * _BENDS])
        self.start = nn.Parameter(torch.randn(queries, 3 + _BENDS, 3) * spread[:, None])
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 2 * (3 + _BENDS) * 3, bias=False)
        self.head.weight.data /= 10
        self.register_buffer("mirror", torch.tensor([-1.0, 1, 1]), persistent=False)

    def required_inputs(self) -> set[str]:
        return {self.encoder.reads, *self.reads}

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder.features(inputs)
        tokens, code = self.embed(features)  # (B, T, C), (B, C)
        if self.support_encoder and self.embed_support:
            assert inputs.support is not None
            theirs, codes = (
                for_each_query(each.unflatten(0, (inputs.episodes, -1)), code.shape[0])
                for each in self.embed_support(self.support_encoder.features(inputs.support))
            )  # (B, K, t, C), (B, K, C)
            tokens, code = torch.cat([tokens, theirs.flatten(1, 2)], 1), code + codes.mean(1)
        queries = self.queries + code[:, None] / 2  # (B, Q, C)
        for layer in self.layers:
            queries = layer(queries, tokens)

        shared, apart = self.head(self.norm(queries)).unflatten(2, (2, -1, 3)).unbind(2)  # (B, Q, F, 3)
        shared, apart = shared + self.start, apart / 2
        weights = torch.cat([shared + apart, (shared - apart) * self.mirror], 1)  # (B, 2 * Q, F, 3)
        square = 2 * points.mT - 1  # (2 * Q, n, 2)
        functions = torch.cat([torch.ones_like(square[..., :1]), square, self.bends(3 * square)], 2)
        return torch.einsum("pnf,bpfc->bpnc", functions, weights), features.code
