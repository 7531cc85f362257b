"""Readies a trained model for a class that it never saw, from a few examples, and puts it back afterwards."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from pcgen.errors import PcgenError
from pcgen.model import Encoder, Inputs, Model, Objective

# Steps and learning rate of Adam: for a model's own few parameters, and for fine-tuning its weights.
_OWN, _FINETUNE = (100, 1e-2), (20, 1e-4)


@dataclass(frozen=True)
class Adaptation:
    """What is fitted to a support set: a model's `adapted_parameters`, or all that its last phase trains."""

    finetune: bool = False
    steps: int | None = None
    lr: float | None = None

    def __post_init__(self) -> None:
        if not all(value is None or 0 < value < float("inf") for value in (self.steps, self.lr)):
            raise PcgenError("task.adapt_steps and task.adapt_lr must be above 0.")

    def parameters(self, model: Model) -> list[nn.Parameter]:
        if not self.finetune:
            return model.adapted_parameters()
        learning = [each for each in model.phases()[-1].parameters(model) if each.requires_grad]
        return list(dict.fromkeys([*learning, *model.adapted_parameters()]))

    def needs_pictures(self, model: Model) -> bool:
        """Whether the examples' own pictures are rebuilt. If not, their clouds are enough."""
        return bool(self.parameters(model)) or "label" in model.required_inputs()

    @contextmanager
    def __call__(
        self, model: Model, support: Inputs, objective: Objective, classes: int
    ) -> Iterator[Callable[[Inputs], Inputs]]:
        """Gives a function that adds the `support` and `label` to inputs of the support's class.

        `support` holds K clouds, their pictures if `needs_pictures`, and the `num_points` to fit with. The
        model must be in evaluation mode, and stays so: a few examples give batch norm no statistics.

        The class has no label. A model that reads one and has no `adapted_parameters` to take its place
        is given that of its `classes` under which it rebuilds the support best.
        """
        reads, parameters, label = model.required_inputs(), self.parameters(model), None
        shown = Inputs(points=support.points) if "support" in reads else None

        def complete(inputs: Inputs, examples: Inputs | None, label: int | None) -> Inputs:
            assert inputs.image is not None
            batch, device = len(inputs.image), inputs.image.device
            labels = None if label is None else torch.full((batch,), label, device=device)
            return replace(inputs, support=examples, label=labels)

        def loss(label: int | None) -> Tensor:
            assert support.points is not None
            inputs = complete(replace(support, points=None), support if shown else None, label)
            losses = model.phases()[-1].losses or model.losses
            return torch.stack(list(losses(inputs, support.points, objective).values())).sum()

        with _restoring(model, parameters):
            if self.needs_pictures(model):
                assert support.image is not None
                with _studying(model, support.image):
                    if "label" in reads and not model.adapted_parameters():
                        label = min(range(classes), key=lambda label: loss(label).item())
                    self._descend(parameters, partial(loss, label))
            yield lambda inputs: complete(inputs, shown, label)

    @torch.enable_grad()
    def _descend(self, parameters: list[nn.Parameter], loss: Callable[[], Tensor]) -> None:
        if not parameters:
            return
        steps, lr = _FINETUNE if self.finetune else _OWN
        optimizer = torch.optim.Adam(parameters, self.lr or lr)
        for _ in range(self.steps or steps):
            optimizer.zero_grad()
            loss().backward(inputs=parameters)
            optimizer.step()

    @contextmanager
    def remembering(self, model: Model) -> Iterator[None]:
        """Encoders that nothing changes do not encode a tensor twice, nor the first rows of one."""
        changed = set(self.parameters(model))
        encoders = [part for part in model.modules() if isinstance(part, Encoder)]
        with ExitStack() as stack:
            for encoder in encoders:
                if changed.isdisjoint(encoder.parameters()):
                    vars(encoder)["forward"] = partial(_recall, encoder, deque(maxlen=4))
                    stack.callback(vars(encoder).pop, "forward")
            yield


def _recall(encoder: Encoder, memory: deque[tuple[Tensor, int, Tensor]], inputs: Inputs) -> Tensor:
    given: Tensor = getattr(inputs, encoder.reads)
    if given.requires_grad:
        return type(encoder).forward(encoder, inputs)
    for seen, version, code in memory:
        if seen[: len(given)].is_set_to(given) and version == given._version:
            return code[: len(given)].clone()
    with torch.no_grad():
        code = type(encoder).forward(encoder, inputs)
    memory.append((given, given._version, code))
    return code.clone()


@contextmanager
def _restoring(model: Model, parameters: list[nn.Parameter]) -> Iterator[None]:
    """Only `parameters` take gradients meanwhile, and afterwards they are as they were."""
    chosen, learning = set(parameters), {each: each.requires_grad for each in model.parameters()}
    saved = [(each, each.detach().clone(), each.grad) for each in parameters]
    for parameter in learning:
        parameter.requires_grad_(parameter in chosen)
    try:
        yield
    finally:
        for parameter, learnt in learning.items():
            parameter.requires_grad_(learnt)
        for parameter, value, gradient in saved:
            parameter.detach().copy_(value)
            parameter.grad = gradient
        torch.clear_autocast_cache()  # It holds casts of the fitted weights.


@contextmanager
def _studying(model: Model, images: Tensor) -> Iterator[None]:
    """Full precision, random draws that repeat and disturb no others, and one pass of each frozen trunk."""
    from pcgen.nn.image_encoder import ImageEncoder  # It imports timm, which other tasks need not wait for.

    kind, devices = images.device.type, [] if images.is_cpu else [images.device]
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(torch.random.fork_rng(devices, device_type=kind))
        torch.manual_seed(0)
        for encoder in model.modules():
            if isinstance(encoder, ImageEncoder):
                stack.enter_context(encoder.knowing(images, encoder.run_trunk(images)))
        torch.clear_autocast_cache()
        yield
