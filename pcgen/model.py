"""The model contract. Clouds are `(B, N, 3)`, y up, in the unit ball."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from pcgen.registry import MODELS, check_arguments


@dataclass(frozen=True)
class Inputs:
    """What a model may see. It is given only the fields that it `reads`, and never the target."""

    image: Tensor | None = None  # (B, 3, H, W), RGB in [0, 1]
    points: Tensor | None = None  # (B, M, 3)
    label: Tensor | None = None  # (B,), the true category's index
    support: "Inputs | None" = None  # Example images and clouds of the same category
    num_points: int = 2048  # How many points to generate


@dataclass(frozen=True)
class Output:
    """What a model returns, in training and evaluation alike."""

    points: Tensor  # (B, N, 3)
    stages: tuple[Tensor, ...] = ()  # Coarser clouds on the way to `points`
    code: Tensor | None = None  # (B, C)
    patch: Tensor | None = None  # (B, N), which patch made each point
    faces: Tensor | None = None  # (F, 3), triangles over `points`


Objective = Callable[[Output, Tensor], dict[str, Tensor]]


class Encoder(nn.Module):
    """Pools one input into a `(B, width)` code."""

    reads: ClassVar[str]
    width: int

    def forward(self, inputs: Inputs) -> Tensor:
        raise NotImplementedError


class Model(nn.Module):
    """A generator of point clouds, registered in the entry-point group `pcgen.models`."""

    paper: ClassVar[str] = ""
    # The fields of `Inputs` that it reads itself. What its encoders read is added to them.
    reads: ClassVar[tuple[str, ...]] = ()

    def forward(self, inputs: Inputs) -> Output:
        """Generate `inputs.num_points` points. In evaluation mode, equal inputs give equal outputs."""
        raise NotImplementedError

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        """Named scalar terms, whose sum is minimised. Override it for a training step of your own."""
        return objective(self(inputs), target)

    def required_inputs(self) -> set[str]:
        return {*self.reads, *(part.reads for part in self.modules() if isinstance(part, Encoder))}


def create_model(name: str, **arguments: Any) -> Model:
    """Build a registered model, such as `create_model("lshap", encoder="pointnet", primitives=4)`."""
    model_class = MODELS.load(name)
    check_arguments(name, model_class, arguments)
    return model_class(**arguments)
