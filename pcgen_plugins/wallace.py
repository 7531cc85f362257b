from torch import nn

from pcgen import Inputs, Model, Output
from pcgen.nn import (
    DenseDecoder,
    EncoderSpec,
    create_encoder,
    create_point_encoder,
    for_each_query,
    support_clouds,
    thin,
)

_LMNET_ENCODER = {"name": "pointnet", "hidden": [64, 128, 128, 256], "width": 512, "relu": True}


class Wallace(Model):
    """Wallace and Hariharan's refinement of a class's mean shape, for clouds.

    As in the dissertation's comparison, the mean shape is the union of the example clouds, and the decoder is
    LMNet's. The codes of image and prior are added, as in the authors' voxel network. Our choices: the union
    is thinned to the size of one example, LMNet's encoder reads it, and it is refined once.

    Args:
        encoder: Name of the image encoder.
        support_encoder: Name of the union's point encoder.
        hidden: Hidden widths of the decoder.
        points: How many points the last layer makes.
    """

    paper = "Wallace and Hariharan, ICCV 2019"
    reads = ("support",)
    takes_episodes = True

    def __init__(
        self,
        encoder: EncoderSpec = "vgg16_bn.tv_in1k",
        support_encoder: EncoderSpec = _LMNET_ENCODER,
        hidden: tuple[int, ...] = (256, 256),
        points: int = 2048,
    ) -> None:
        super().__init__()
        self.max_points = points
        self.encoder = create_encoder(encoder)
        self.support_encoder = create_point_encoder(support_encoder, "support_encoder")
        self.to_code = nn.Linear(self.encoder.width, self.support_encoder.width)
        self.decoder = DenseDecoder([self.support_encoder.width, *hidden], points)

    def required_inputs(self) -> set[str]:
        return {self.encoder.reads, *self.reads}

    def forward(self, inputs: Inputs) -> Output:
        examples = support_clouds(inputs)  # (E, K, M, 3)
        union = thin(examples.flatten(1, 2), examples.shape[2], random=self.training)  # (E, M, 3)
        code = self.to_code(self.encoder(inputs))  # (B, C)
        code = code + for_each_query(self.support_encoder(Inputs(points=union)), len(code))
        return Output(self.decoder(code, inputs.num_points), code=code)
