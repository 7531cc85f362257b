import torch
from torch import Tensor, nn

from pcgen import Inputs, Model, Output
from pcgen.nn import DenseDecoder, EncoderSpec, create_encoder


def sparsemax(logits: Tensor) -> Tensor:
    """The nearest point of the probability simplex, along the last axis (Martins and Astudillo, 2016)."""
    ranks = torch.arange(1, logits.shape[-1] + 1, device=logits.device)
    # The threshold that would make the k largest add up to 1 is highest at the true k.
    thresholds = (logits.sort(descending=True).values.cumsum(-1) - 1) / ranks
    return (logits - thresholds.amax(-1, keepdim=True)).relu()


class CGCE(Model):
    """Compositional global class embedding: each class is a sparse mix of codes that all classes share.

    A base class learns its logits in training. A novel class's start even, and they alone are fitted to its
    support set. As in the dissertation's comparison, the decoder is LMNet's. The codes' width is our choice.

    Args:
        encoder: Name of the image encoder.
        codebooks: How many codebooks there are. Sparsemax weighs the codes within each.
        codes: Codes in each codebook.
        code_width: Size of a code.
        hidden: Hidden widths of the decoder.
        points: How many points the last layer makes.
        classes: The number of base classes, which a run fills in.
    """

    paper = "Michalkiewicz et al., ECCV 2020"
    reads = ("label",)
    unused = ("novel_logits",)

    def __init__(
        self,
        encoder: EncoderSpec = "vgg16_bn.tv_in1k",
        codebooks: int = 5,
        codes: int = 6,
        code_width: int = 128,
        hidden: tuple[int, ...] = (256, 256),
        points: int = 2048,
        classes: int = 1,
    ) -> None:
        super().__init__()
        if min(codebooks, codes, code_width) < 1:
            raise ValueError("codebooks, codes and code_width must be positive")
        self.max_points = points
        self.encoder = create_encoder(encoder)
        self.codes = nn.Parameter(torch.randn(codebooks * codes, code_width))
        # Close together, since sparsemax gives no gradient to a code that it has dropped.
        self.logits = nn.Parameter(torch.rand(classes, codebooks, codes) / codes)
        self.novel_logits = nn.Parameter(torch.zeros(1, codebooks, codes))
        self.decoder = DenseDecoder([self.encoder.width + code_width, *hidden], points)

    def forward(self, inputs: Inputs) -> Output:
        features = self.encoder(inputs)  # (B, C)
        logits = self.novel_logits if inputs.label is None else self.logits[inputs.label]
        embedding = sparsemax(logits).flatten(1) @ self.codes  # (B or 1, D)
        code = torch.cat([features, embedding.expand(features.shape[0], -1)], 1)
        return Output(self.decoder(code, inputs.num_points), code=code)

    def adapted_parameters(self) -> list[nn.Parameter]:
        return [self.novel_logits]
