"""The checks that a model's author runs. They need no data and no download."""

import inspect
import io
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pcgen.losses import WeightedTerms
from pcgen.model import Inputs, Model, Output, Phase, create_model
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.registry import MODELS

_CLASSES, _POINTS, _PIXELS = 2, 256, 64
_TOLERANCE = 2e-3  # Of the output's size. It leaves room for an ODE solver, whose steps suit the whole batch.


class ContractError(AssertionError):
    """A model breaks the contract of `pcgen.Model`."""


def check_model(name: str, **arguments: Any) -> None:
    """Raise `ContractError` unless the registered model, built with `arguments`, keeps the contract."""
    if "classes" in inspect.signature(MODELS.load(name)).parameters:
        arguments = {"classes": _CLASSES, **arguments}
    with torch.random.fork_rng(devices=[]), without_pretrained_weights():
        torch.manual_seed(0)
        model, twin = (create_model(name, **arguments) for _ in range(2))
        _require(isinstance(model, Model), f"{name} must derive from pcgen.Model.")
        reads = model.required_inputs()
        _require(
            len(reads & {"image", "points"}) == 1 and reads <= {"image", "points", "label", "support"},
            f"A model reads image or points, and may add label and support; this one reads {sorted(reads)}.",
        )
        count = min(_POINTS, model.max_points or _POINTS)
        _check_gradients(model, count)
        inputs = _random_inputs(reads, 3, count)
        with torch.no_grad():
            _generate(model.train(), inputs)
            if inputs.support:  # Users give example shapes, with no pictures of them.
                inputs = replace(inputs, support=Inputs(points=inputs.support.points, num_points=count))
            _check_evaluation(model.eval(), inputs)
            _check_round_trip(model, twin.eval(), inputs)


def _require(holds: object, message: str) -> None:
    if not holds:
        raise ContractError(message)


def _random_clouds(batch: int) -> Tensor:
    return (torch.rand(batch, _POINTS, 3) - 0.5) * (0.2 + torch.rand(batch, 1, 3))


def _random_inputs(reads: set[str], batch: int, count: int) -> Inputs:
    def images(count: int) -> Tensor:
        return torch.rand(count, 3, _PIXELS, _PIXELS) * torch.rand(count, 3, 1, 1)

    fields: dict[str, Any] = {
        "image": images(batch),
        "points": _random_clouds(batch),
        "label": torch.arange(batch) % _CLASSES,
        "support": Inputs(images(2), _random_clouds(2), torch.zeros(2, dtype=torch.long), num_points=count),
    }
    return Inputs(**{field: fields[field] for field in reads}, num_points=count)


def _generate(model: Model, inputs: Inputs) -> Tensor:
    source = inputs.points if inputs.image is None else inputs.image
    assert source is not None
    output, batch, count = model(inputs), len(source), inputs.num_points
    _require(isinstance(output, Output), f"forward must return a pcgen.Output, not {type(output).__name__}.")
    shape = tuple(output.points.shape)
    _require(shape == (batch, count, 3), f"Output.points is {shape}, but {(batch, count, 3)} was asked for.")
    _require(output.points.isfinite().all(), "Output.points is not finite.")
    _require(all(each.shape[::2] == (batch, 3) for each in output.stages), "Each stage must be (B, M, 3).")
    _require(output.code is None or output.code.shape[:-1] == (batch,), "Output.code must be (B, C).")
    _require(output.patch is None or output.patch.shape == (batch, count), "Output.patch must be (B, N).")
    return output.points


def _check_gradients(model: Model, count: int) -> None:
    reached = set().union(*(_reached_in(phase, model, count) for phase in model.phases()))
    missed = [
        name
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and parameter not in reached and not name.startswith(model.unused)
    ]
    _require(not missed, f"No phase gives a gradient to {', '.join(missed[:5])}. List them in `unused`.")


def _reached_in(phase: Phase, model: Model, count: int) -> set[Tensor]:
    """The parameters that one step of `phase` would move."""
    if phase.start:
        model.eval()
        with torch.no_grad():
            phase.start(_random_inputs({"points", "label"}, 16, count) for _ in range(4))
    inputs = _random_inputs({"points", "label"} if phase.on_clouds else model.required_inputs(), 4, count)
    target = _random_clouds(4) if inputs.points is None else inputs.points.clone()
    model.train().zero_grad()
    terms = (phase.losses or model.losses)(inputs, target, WeightedTerms({"chamfer": 1}))
    _require(
        terms and all(term.ndim == 0 and term.isfinite() for term in terms.values()),
        f"The losses of the phase '{phase.name}' must be finite scalars.",
    )
    if (loss := torch.stack(list(terms.values())).sum()).requires_grad:
        loss.backward()
    for name, parameter in model.named_parameters():
        finite = parameter.grad is None or parameter.grad.isfinite().all()
        _require(finite, f"The gradient of {name} is not finite.")
    return {parameter for parameter in phase.parameters(model) if parameter.grad is not None}


def _same(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).abs().max() <= _TOLERANCE * first.abs().max())


def _check_evaluation(model: Model, inputs: Inputs) -> None:
    points = _generate(model, inputs)
    _require(torch.equal(points, _generate(model, inputs)), "Evaluation must repeat. Fix its random draws.")
    given = {name: getattr(inputs, name) for name in model.required_inputs() - {"support"}}
    alone = replace(inputs, **{name: batch[1:2] for name, batch in given.items()})
    _require(
        _same(points[1:2], _generate(model, alone)),
        "In evaluation, a shape must not depend on the rest of its batch.",
    )
    _generate(model, replace(alone, num_points=min(101, inputs.num_points)))
    if model.varies:
        other = _generate(model, replace(inputs, variant=1))
        _require(not torch.equal(points, other), "The model `varies`, but variant 1 equals variant 0.")


def _check_round_trip(model: Model, twin: Model, inputs: Inputs) -> None:
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    try:
        twin.load_state_dict(torch.load(file, weights_only=True))
    except Exception as error:
        raise ContractError(f"A new model cannot load this one's state safely: {error}") from error
    _require(
        torch.equal(model(inputs).points, twin(inputs).points),
        "A checkpoint gives other shapes. Keep all that a model draws or learns in parameters or buffers.",
    )
