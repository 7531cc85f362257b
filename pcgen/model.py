"""The model contract. Clouds are `(B, N, 3)`, y up, in the unit ball."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from torch import Tensor, nn

from pcgen.registry import MODELS, check_arguments


@dataclass(frozen=True)
class Inputs:
    """What a model may see. It gets what it `reads`, with a picture's `camera`, and never the target."""

    image: Tensor | None = None  # (B, 3, H, W), RGB in [0, 1]
    points: Tensor | None = None  # (B, M, 3)
    label: Tensor | None = None  # (B,), the true category's index
    support: "Inputs | None" = None  # K examples of the batch's category: points, and in training images
    num_points: int = 2048  # How many points to generate
    variant: int = 0  # 0 asks for the model's one answer, and each other number for another plausible shape
    episodes: int = 1  # In training, the batch and its support may be this many equal runs, one per category
    camera: Tensor | None = None  # (B,), in training alone: which of pcgen's cameras drew `image`, if one did


@dataclass(frozen=True)
class Output:
    """What a model returns, in training and evaluation alike."""

    points: Tensor  # (B, N, 3)
    stages: tuple[Tensor, ...] = ()  # Coarser clouds on the way to `points`, which the objective trains too
    code: Tensor | None = None  # (B, C)
    patch: Tensor | None = None  # (B, N), which patch made each point
    faces: Tensor | None = None  # (F, 3), triangles over `points`


@dataclass(frozen=True)
class Features:
    """What an encoder knows of its input, besides the pooled code."""

    code: Tensor  # (B, width)
    tokens: Tensor  # (B, T, C)
    positions: Tensor  # (B, T, 3) in the cloud, or (B, T, 2) in the picture, from -1 to 1
    maps: tuple[Tensor, ...] = ()  # A picture's last feature maps, (B, C, H, W), from fine to coarse


@dataclass(frozen=True)
class Figure:
    """Clouds that show a model's workings in a report, side by side under their captions."""

    clouds: dict[str, Tensor]  # (N, 3) each
    parts: dict[str, Tensor] | None = None  # (N,) numbers to colour a cloud's points by


class Objective(Protocol):
    """The loss that the config asks for."""

    def __call__(self, output: Output, target: Tensor) -> dict[str, Tensor]:
        """Its weighted terms, by name."""

    def distance(self, points: Tensor, target: Tensor) -> Tensor:
        """The sum of those that only compare two clouds."""


Losses = Callable[[Inputs, Tensor, Objective], dict[str, Tensor]]


@dataclass(frozen=True)
class Phase:
    """A stretch of training with an optimiser of its own. Only the last phase is validated.

    Args:
        name: For logs.
        share: Its part of the run's epochs, steps and time. The last phase takes what is left.
        trains: The modules that learn, or all of the model. The others stay in evaluation mode.
        losses: In place of `Model.losses`.
        on_clouds: Its inputs are the true cloud, as `points`, and its `label`, whatever the task.
        data: With `on_clouds`, another data set to learn from.
        lr: A constant learning rate, in place of the config's rate and schedule.
        start: Called first, in evaluation mode, with batches of the training split's clouds and labels.
            It must leave its result in parameters or buffers: a resumed run does not call it again.
        held: Parameters that keep their values for the first `held_for` of the phase.
    """

    name: str = "train"
    share: float = 1.0
    trains: Sequence[nn.Module] | None = None
    losses: Losses | None = None
    on_clouds: bool = False
    data: str | None = None
    lr: float | None = None
    start: Callable[[Iterable[Inputs]], None] | None = None
    held: Sequence[nn.Parameter] = ()
    held_for: float = 0.0

    def parameters(self, model: "Model") -> list[nn.Parameter]:
        """Those that this phase of `model` may move."""
        return [*(each for part in self.trains or [model] for each in part.parameters()), *self.held]


class Encoder(nn.Module):
    """Pools one input into a `(B, width)` code."""

    reads: ClassVar[Literal["image", "points"]]
    width: int
    token_width: int  # Of `Features.tokens`, if it gives them

    def forward(self, inputs: Inputs) -> Tensor:
        return self.features(inputs).code

    def features(self, inputs: Inputs) -> Features:
        raise NotImplementedError(f"{type(self).__name__} gives only a pooled code")


class Model(nn.Module):
    """A generator of point clouds, registered in the entry-point group `pcgen.models`.

    A constructor argument named `classes` is given the number of categories that the run trains on.
    """

    paper: ClassVar[str] = ""
    # The fields of `Inputs` that it reads itself. What its encoders read is added to them.
    reads: tuple[str, ...] = ()
    max_points: int | None = None  # Of a model whose layers fix its output's size
    varies: bool = False  # Whether `Inputs.variant` gives other shapes
    takes_episodes: bool = False  # Whether it heeds `Inputs.episodes`; if not, that is always 1
    uses_objective: bool = True  # If `losses` ignores it, a config that sets `task.loss` is refused.
    unused: tuple[str, ...] = ()  # Prefixes of the parameters that no loss reaches

    def forward(self, inputs: Inputs) -> Output:
        """Generate `inputs.num_points` points. In evaluation mode, equal inputs give equal outputs."""
        raise NotImplementedError

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        """Named scalar terms, whose sum is minimised. Override it for a training step of your own."""
        return objective(self(inputs), target)

    def required_inputs(self) -> set[str]:
        """Override it if an encoder reads not the inputs, but the support or the target."""
        return {*self.reads, *(part.reads for part in self.modules() if isinstance(part, Encoder))}

    def phases(self) -> list[Phase]:
        return [Phase()]

    def adapted_parameters(self) -> list[nn.Parameter]:
        """What is fitted to a novel class's support set, with no `label`, before its shapes are asked for."""
        return []

    def sample(self, count: int, num_points: int) -> Tensor | None:
        """`(count, num_points, 3)` new shapes from torch's random state, if the model is generative."""
        return None

    def mesh(self, inputs: Inputs) -> Output | None:
        """About `inputs.num_points` vertices with their `faces`, if the model folds surfaces."""
        return None

    def figures(self, inputs: Inputs) -> dict[str, Figure]:
        """The paper's own pictures, by title, for a batch of one."""
        return {}


def create_model(name: str, **arguments: Any) -> Model:
    """Build a registered model, such as `create_model("lshap", encoder="pointnet", primitives=4)`."""
    model_class = MODELS.load(name)
    check_arguments(name, model_class, arguments)
    return model_class(**arguments)
