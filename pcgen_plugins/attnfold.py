from torch import Tensor, nn

from pcgen import Inputs
from pcgen.nn import AttentionalFolding, EncoderSpec, FoldingModel, Template, create_encoder


class AttnFold(FoldingModel):
    """AttnFold: unit squares, whose points attend to the rest of their patch while they are folded.

    The paper trains it with local semantic consistency, which is the loss term `consistency`.

    The paper gives no widths. Here f and g have one hidden layer, h has batch norm and ends in tanh, and
    one patch is smaller than FoldingNet, as the paper says. One draw of points serves the whole batch, and
    evaluation uses a fixed lattice.

    Args:
        encoder: Name of the image or point encoder.
        patches: How many squares to fold.
        attention: Without it, h reads the fused features alone.
        blocks: Modules in a row. Each folds the surface that the one before made, and reads the code again.
        width: Size of the fused features and of the values.
        key_width: Size of the queries and keys.
        hidden: Hidden widths of h.
    """

    paper = "Lin, dissertation, UT Dallas 2022, ch. 6"

    def __init__(
        self,
        encoder: EncoderSpec = "pointnet",
        patches: int = 32,
        attention: bool = True,
        blocks: int = 1,
        width: int = 128,
        key_width: int = 32,
        hidden: tuple[int, ...] = (128, 64),
    ) -> None:
        super().__init__(Template("square", patches))
        if blocks < 1:
            raise ValueError(f"blocks must be at least 1, got {blocks}")
        self.encoder = create_encoder(encoder)
        self.blocks = nn.ModuleList(
            AttentionalFolding(patches, self.encoder.width, point_width, width, key_width, hidden, attention)
            for point_width in [2] + [3] * (blocks - 1)
        )

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self.encoder(inputs)  # (B, C)
        for block in self.blocks:
            points = block(code, points)  # (B, P, n, 3)
        return points, code
