from torch import Tensor

from pcgen import Inputs
from pcgen.nn import EncoderSpec, Folding, FoldingModel, Template, create_encoder


class FoldingNet(FoldingModel):
    """FoldingNet: one regular grid, folded twice by the shape's code.

    The paper's grid has 45 x 45 points. Here it is the smallest square one with enough points, and the
    surplus at its end is dropped. The completion form has the encoder `pcn` and an extent of 0.5.

    Args:
        encoder: Name of the image or point encoder.
        hidden: Hidden widths of each of the two folds.
        extent: The grid spans from minus this to plus this.
    """

    paper = "Yang et al., CVPR 2018"

    def __init__(
        self, encoder: EncoderSpec = "foldingnet", hidden: tuple[int, ...] = (512, 512), extent: float = 0.3
    ) -> None:
        super().__init__(Template("grid", 1))
        if not extent > 0:
            raise ValueError(f"extent must be positive, got {extent}")
        self.encoder, self.extent = create_encoder(encoder), extent
        self.first = Folding(1, self.encoder.width, 2, hidden, norm=False, tanh=False)
        self.second = Folding(1, self.encoder.width, 3, hidden, norm=False, tanh=False)

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self.encoder(inputs)  # (B, C)
        surface = self.first(code, (2 * points - 1) * self.extent)  # (B, 1, N, 3)
        return self.second(code, surface), code
