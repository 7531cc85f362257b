import math

from torch import nn

from pcgen import Inputs, Model, Output
from pcgen.nn import EncoderSpec, Folding, create_encoder, mlp, thin


class TopNet(Model):
    """TopNet: a tree in which each node's features, with the code, give its children's. Leaves are points.

    The widths, batch norm and tanh are those of the authors' code.

    Args:
        encoder: Name of the point or image encoder.
        branching: Children of a node at each level. The model makes up to their product of points.
        node_width: Features of a node.
        root_hidden: Hidden widths of the root's MLP.
        hidden: Hidden widths of every other level's MLP.
    """

    paper = "Tchapmi et al., CVPR 2019"

    def __init__(
        self,
        encoder: EncoderSpec = "pcn",
        branching: tuple[int, ...] = (2, 4, 4, 4, 4, 4),
        node_width: int = 8,
        root_hidden: tuple[int, ...] = (256, 64),
        hidden: tuple[int, ...] = (1032, 516, 258, 129),
    ) -> None:
        super().__init__()
        if len(branching) < 2:
            raise ValueError(f"branching needs two levels or more, not {list(branching)}")
        self.max_points, self.node_width = math.prod(branching), node_width
        self.encoder = create_encoder(encoder)
        width, (first, *inner, last) = self.encoder.width, branching
        self.root = mlp([width, *root_hidden, first * node_width], norm=True)
        self.levels = nn.ModuleList(
            Folding(1, width, node_width, hidden, each * node_width) for each in inner
        )
        self.leaves = Folding(1, width, node_width, hidden, last * 3, norm=False)

    def forward(self, inputs: Inputs) -> Output:
        code = self.encoder(inputs)  # (B, C)
        shape = (code.shape[0], 1, -1, self.node_width)
        nodes = self.root(code).tanh().view(shape)
        for level in self.levels:
            nodes = level(code, nodes).reshape(shape)
        points = self.leaves(code, nodes).reshape(code.shape[0], -1, 3)
        return Output(thin(points, inputs.num_points, random=self.training), code=code)
