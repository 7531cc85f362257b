"""The papers' figures of how a model works: its own, and those that the model contract allows for any."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pcgen.model import Encoder, Figure, Inputs, Model
from pcgen.report.cases import Case
from pcgen.report.contents import View
from pcgen.runs.replay import Replay, as_array

_DRAWS, _STEPS, _MOST_CLOUDS = 4, 6, 16


def workings(replay: Replay, cases: list[Case]) -> dict[str, list[View]]:
    """By title, for the first of `cases`. An interpolation ends at the first other one that suits."""
    task, (case, *others) = replay.task, cases
    near = [each for each in others if each.category == case.category and each.name != case.name]
    # A model that is also told of the class keeps being told of the first one, so it must stay within it.
    far = [each for each in others if each.category != case.category and task.reads == {task.source}]
    end = next(iter(far + near), None)

    def figures(inputs: Inputs) -> dict[str, Figure]:
        found = task.model.figures(inputs) | _draws(task.model, inputs)
        if end:
            source: dict[str, Any] = {task.source: task.source_input(replay.batch(end))}
            found |= _interpolation(task.model, task.source, inputs, replace(inputs, **source), end.name)
        return found

    def views(inputs: Inputs) -> dict[str, list[View]]:
        return {title: _views(figure) for title, figure in figures(inputs).items() if figure.clouds}

    return replay.generate(replay.batch(case), views)[1]


def _draws(model: Model, inputs: Inputs) -> dict[str, Figure]:
    figures = {}
    if model.varies:
        outputs = {
            f"variant {each}": model(replace(inputs, variant=each)).points[0] for each in range(_DRAWS)
        }
        figures["Several predictions for one input"] = Figure(outputs)
    with torch.random.fork_rng(range(torch.cuda.device_count())[:1]):
        torch.manual_seed(0)
        if (samples := model.sample(_DRAWS, inputs.num_points)) is not None:
            figures["New shapes"] = Figure({f"sample {each}": cloud for each, cloud in enumerate(samples)})
    return figures


def _interpolation(model: Model, source: str, start: Inputs, end: Inputs, name: str) -> dict[str, Figure]:
    """Nothing if the model reads more of its input than its encoder's code: it would not arrive at `end`."""
    encoders = (part for part in model.modules() if isinstance(part, Encoder) and part.reads == source)
    if (encoder := next(encoders, None)) is None:
        return {}
    first, last = encoder(start), encoder(end)

    def decode(code: Tensor) -> Tensor:
        with encoder.register_forward_hook(lambda *_: code.clone()):
            return model(start).points[0]

    if not torch.allclose(decode(last), model(end).points[0], atol=1e-4):
        return {}
    shares = torch.linspace(0, 1, _STEPS).tolist()
    clouds = {f"{share:.0%}": decode(first.lerp(last, share)) for share in shares}
    return {f"Interpolation of the code towards {name}": Figure(clouds)}


def _views(figure: Figure) -> list[View]:
    parts = {caption: as_array(part) for caption, part in (figure.parts or {}).items()}
    clouds = list(figure.clouds.items())
    views = [
        View(name, points=as_array(cloud), patch=parts.get(name)) for name, cloud in clouds[:_MOST_CLOUDS]
    ]
    return views + [View("", f"and {len(clouds) - len(views)} more")] * (len(clouds) > len(views))
