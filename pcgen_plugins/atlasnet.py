from pcgen import Inputs, Model, Output
from pcgen.nn import EncoderSpec, Folding, create_encoder, join_patches, sample_square


class AtlasNet(Model):
    """AtlasNet: unit squares, each folded onto the shape by its own MLP.

    The default widths are those of the authors' release 2.2. One draw of points serves the whole batch,
    as in their current release, and evaluation uses a fixed lattice. Encoder and decoder train together,
    as in the dissertation's comparison.

    Args:
        encoder: Name of the image or point encoder.
        patches: How many squares to fold.
        hidden: Hidden widths of each patch's MLP.
    """

    paper = "Groueix et al., CVPR 2018"

    def __init__(
        self,
        encoder: EncoderSpec = "resnet18.a1_in1k",
        patches: int = 25,
        hidden: tuple[int, ...] = (1026, 513, 256),
    ) -> None:
        super().__init__()
        self.patches = patches
        self.encoder = create_encoder(encoder)
        self.fold = Folding(patches, self.encoder.width, 2, hidden)

    def forward(self, inputs: Inputs) -> Output:
        code = self.encoder(inputs)  # (B, C)
        squares = sample_square(self.patches, inputs.num_points, self.training, like=code)  # (P, 2, n)
        return join_patches(self.fold(code, squares), inputs.num_points, code)
