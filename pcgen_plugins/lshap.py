from pcgen import Inputs, Model, Output
from pcgen.nn import EncoderSpec, Folding, PatchMLP, create_encoder, join_patches, sample_square


class LShap(Model):
    """L-SHAP: learnt shape primitives, folded onto the shape by its code.

    Each primitive is a unit square bent by its own network ψ, which sees no input and so holds what the
    training shapes have in common. Several networks φ then move its points to where the code says.

    Where the paper is silent: hidden layers have batch norm, and each φ gets its own points of its
    primitive, as in the authors' FSPG code; one draw of points serves the whole batch; and evaluation
    uses a fixed lattice.

    Args:
        encoder: Name of the image or point encoder.
        primitives: How many primitives to learn.
        patches_per_primitive: How many networks φ fold each primitive.
        hidden: Hidden widths of each φ.
    """

    paper = "Lin, dissertation, UT Dallas 2022, ch. 4"

    def __init__(
        self,
        encoder: EncoderSpec = "resnet18.a1_in1k",
        primitives: int = 8,
        patches_per_primitive: int = 4,
        hidden: tuple[int, ...] = (515, 256, 128),
    ) -> None:
        super().__init__()
        self.primitives, self.patches = primitives, primitives * patches_per_primitive
        self.encoder = create_encoder(encoder)
        self.psi = PatchMLP(primitives, [2, 128, 128, 3])
        self.phi = Folding(self.patches, self.encoder.width, 3, hidden)

    def forward(self, inputs: Inputs) -> Output:
        code = self.encoder(inputs)  # (B, C)
        squares = sample_square(self.patches, inputs.num_points, self.training, like=code)  # (P, 2, n)
        count = squares.shape[2]
        squares = squares.unflatten(0, (self.primitives, -1)).transpose(1, 2).flatten(2)  # (K, 2, P / K * n)
        primitives = self.psi(squares).unflatten(2, (-1, count)).transpose(1, 2).flatten(0, 1)  # (P, 3, n)
        return join_patches(self.phi(code, primitives), inputs.num_points, code)
