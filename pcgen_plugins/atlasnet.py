from typing import Literal

from torch import Tensor

from pcgen import Inputs
from pcgen.nn import EncoderSpec, Folding, FoldingModel, Template, create_encoder


class AtlasNet(FoldingModel):
    """AtlasNet: unit squares or a sphere, each folded onto the shape by its own MLP.

    The default widths are those of the authors' release 2.2. One draw of points serves the whole batch,
    as in their current release, and evaluation uses a fixed lattice. Encoder and decoder train together,
    as in the dissertation's comparison.

    Args:
        encoder: Name of the image or point encoder.
        patches: How many copies of the template to fold. The paper's sphere is a single one.
        template: What each patch starts as.
        hidden: Hidden widths of each patch's MLP.
    """

    paper = "Groueix et al., CVPR 2018"

    def __init__(
        self,
        encoder: EncoderSpec = "resnet18.a1_in1k",
        patches: int = 25,
        template: Literal["square", "sphere"] = "square",
        hidden: tuple[int, ...] = (1026, 513, 256),
    ) -> None:
        super().__init__(Template(template, patches))
        self.encoder = create_encoder(encoder)
        self.decoder = Folding(patches, self.encoder.width, self.template.width, hidden)

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self.encoder(inputs)  # (B, C)
        return self.decoder(code, points), code
