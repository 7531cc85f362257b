from typing import Literal

from torch import Tensor
from torch.nn.functional import pad

from pcgen import Figure, Inputs
from pcgen.nn import EncoderSpec, Folding, FoldingModel, Primitives, Transform, create_encoder


class LShap(FoldingModel):
    """L-SHAP: learnt shape primitives, folded onto the shape by its code.

    Each primitive is a simple point set bent by its own network ψ, which sees no input and so holds what
    the training shapes have in common. Several networks φ then move its points to where the code says.

    Where the paper is silent: hidden layers have batch norm, and each φ gets its own points of its
    primitive, as in the authors' FSPG code; one draw of points serves the whole batch, and evaluation uses
    a fixed lattice; discrete primitives are drawn once, saved with the weights, and still pass through ψ;
    and EdgeConv has 20 neighbours, as in DGCNN. The default encoder is the one that its method suggests;
    its experiments use VGG-16.

    Args:
        encoder: Name of the image or point encoder.
        primitives: How many primitives to learn.
        patches_per_primitive: How many networks φ fold each primitive.
        template: What a primitive starts as. The continuous ones give any number of points; the two
            discrete ones, `fixed_square` and `fixed_cube`, at most `fixed_points`.
        transform: The kind of layer in ψ.
        dimension: Of the space that the primitives lie in.
        fixed_points: How many points the discrete primitives have in all.
        hidden: Hidden widths of each φ.
    """

    paper = "Lin, dissertation, UT Dallas 2022, ch. 4"
    part_name = "primitive"

    def __init__(
        self,
        encoder: EncoderSpec = "resnet18.a1_in1k",
        primitives: int = 8,
        patches_per_primitive: int = 4,
        template: Literal["square", "sphere", "gaussian", "fixed_square", "fixed_cube"] = "square",
        transform: Transform = "mlp",
        dimension: int = 3,
        fixed_points: int = 2048,
        hidden: tuple[int, ...] = (515, 256, 128),
    ) -> None:
        super().__init__(
            Primitives(template, primitives, patches_per_primitive, fixed_points, dimension, transform)
        )
        self.encoder = create_encoder(encoder)
        self.phi = Folding(self.template.patches, self.encoder.width, dimension, hidden)

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self.encoder(inputs)  # (B, C)
        return self.phi(code, points), code

    def figures(self, inputs: Inputs) -> dict[str, Figure]:
        """Figures 4.7 and 4.8. Primitives of more dimensions are shown by their first three."""
        points = self.template(inputs.num_points).mT  # (P, n, D)
        primitives = pad(points, (0, 2))[..., :3].reshape(self.template.parts, -1, 3)
        clouds = {f"primitive {number}": cloud for number, cloud in enumerate(primitives)}
        parts = {name: primitives.new_full(primitives.shape[1:2], k).long() for k, name in enumerate(clouds)}
        return {"Learnt primitives": Figure(clouds, parts), **super().figures(inputs)}
