from pcgen import Inputs, Model, Output
from pcgen.nn import DenseDecoder, EncoderSpec, create_encoder

_ENCODER = {"name": "pointnet", "head": [1024]}


class PointFCAE(Model):
    """PointFCAE: an encoder, then fully connected layers that give every point's coordinates at once.

    The dissertation gives no widths, so the defaults are those of Completion3D's PointNetFCAE. With others,
    it is L-GAN's auto-encoder or AtlasNet's "points baseline".

    Args:
        encoder: Name of the image or point encoder.
        hidden: Hidden widths of the decoder.
        points: How many points the last layer makes.
        norm: Batch norm on the hidden layers.
        tanh: Bound the coordinates with tanh.
    """

    paper = "Tchapmi et al., CVPR 2019 (baseline)"

    def __init__(
        self,
        encoder: EncoderSpec = _ENCODER,
        hidden: tuple[int, ...] = (256, 512, 1024),
        points: int = 2048,
        norm: bool = True,
        tanh: bool = True,
    ) -> None:
        super().__init__()
        self.encoder, self.max_points = create_encoder(encoder), points
        self.decoder = DenseDecoder([self.encoder.width, *hidden], points, norm, tanh)

    def forward(self, inputs: Inputs) -> Output:
        code = self.encoder(inputs)  # (B, C)
        return Output(self.decoder(code, inputs.num_points), code=code)
