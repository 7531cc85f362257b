import torch
from torch import Tensor, nn

from pcgen import Inputs, Model, Objective, Output, Phase
from pcgen.nn import DenseDecoder, EncoderSpec, create_encoder, create_point_encoder

_POINT_ENCODER = {"name": "pointnet", "hidden": [64, 128, 128, 256], "width": 512, "relu": True}


class LMNet(Model):
    """3D-LMNet: a cloud auto-encoder first, then an image encoder that learns to give the same codes.

    The second phase freezes the auto-encoder and minimises the codes' mean absolute difference alone, so
    `task.loss` applies only to the first. There it replaces the authors' unsquared Chamfer distance.

    As in the dissertation, a pretrained VGG-16 reads the image. A linear layer maps its features to the code.

    Args:
        encoder: Name of the encoder of the task's input.
        point_encoder: Name of the auto-encoder's own encoder.
        hidden: Hidden widths of the decoder.
        points: How many points the last layer makes.
        pretrain_share: The first phase's part of the run: 500 of the authors' 550 epochs.
        pretrain_lr: The first phase's learning rate.
    """

    paper = "Mandikal et al., BMVC 2018"

    def __init__(
        self,
        encoder: EncoderSpec = "vgg16_bn.tv_in1k",
        point_encoder: EncoderSpec = _POINT_ENCODER,
        hidden: tuple[int, ...] = (256, 256),
        points: int = 2048,
        pretrain_share: float = 0.909,
        pretrain_lr: float = 5e-4,
    ) -> None:
        super().__init__()
        if not pretrain_lr > 0:
            raise ValueError("pretrain_lr must be positive")
        self.max_points, self.pretrain_share, self.pretrain_lr = points, pretrain_share, pretrain_lr
        self.encoder = create_encoder(encoder)
        self.point_encoder = create_point_encoder(point_encoder, "point_encoder")
        self.to_code = nn.Linear(self.encoder.width, self.point_encoder.width)
        self.decoder = DenseDecoder([self.point_encoder.width, *hidden], points)

    def forward(self, inputs: Inputs) -> Output:
        return self._decode(self.to_code(self.encoder(inputs)), inputs)

    def required_inputs(self) -> set[str]:
        return {self.encoder.reads}

    def phases(self) -> list[Phase]:
        return [
            Phase(
                "autoencoder",
                self.pretrain_share,
                trains=[self.point_encoder, self.decoder],
                losses=self._autoencoder_losses,
                on_clouds=True,
                lr=self.pretrain_lr,
            ),
            Phase("latent_matching", trains=[self.encoder, self.to_code]),
        ]

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        with torch.no_grad():
            wanted = self.point_encoder(Inputs(points=target))  # (B, C)
        return {"latent": nn.functional.l1_loss(self.to_code(self.encoder(inputs)), wanted)}

    def _autoencoder_losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        return objective(self._decode(self.point_encoder(inputs), inputs), target)

    def _decode(self, code: Tensor, inputs: Inputs) -> Output:
        return Output(self.decoder(code, inputs.num_points), code=code)
