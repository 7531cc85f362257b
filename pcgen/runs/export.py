"""A trained model as an ONNX graph, which is checked against torch before it is written."""

import io
import json
import logging
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcgen.data.framing import LUMA, OBJECT_SHARE
from pcgen.errors import PcgenError, first_line
from pcgen.files import atomic_write
from pcgen.model import Inputs, Model
from pcgen.runs.ledger import one_result
from pcgen.runs.predict import Predictor, load

TOLERANCE = 1e-4
_UNIT_BALL = "Turn it y up, subtract its centroid and divide by its largest radius. Undo that on the output."
_SCAN = (
    "Turn it y up, subtract its bounding box's centre and scale its largest radius to scan_frame.radius. "
    "Undo that on the output."
)


class _Graph(nn.Module):
    def __init__(self, model: Model, names: list[str], points: int) -> None:
        super().__init__()
        self.model, self.names, self.points = model, names, points

    def forward(self, tensors: tuple[Tensor, ...]) -> Tensor:
        given = dict(zip(self.names, tensors, strict=True))
        support = Inputs(points=given["support"]) if "support" in given else None
        inputs = Inputs(given.get("image"), given.get("cloud"), given.get("label"), support, self.points)
        return self.model(inputs).points


def export(run: str | Path, output: str | Path, points: int | None = None) -> float:
    """Write the run's model, for any batch size. Gives its largest difference from torch in the check."""
    output = Path(output)
    if output.suffix.lower() != ".onnx":
        raise PcgenError(f"{output}: the name must end in .onnx.")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise PcgenError("Export needs the onnx extra: pip install 'pcgen[onnx]'.")
    with one_result(output):
        serialised, difference = _checked_graph(load(run, "cpu"), points)
        with atomic_write(output) as temporary:
            temporary.write_bytes(serialised)
    return difference


def _checked_graph(predictor: Predictor, points: int | None) -> tuple[bytes, float]:
    graph = _Graph(predictor.model, list(_examples(predictor, 1)), predictor.point_count(points)).eval()
    try:
        with torch.no_grad(), _quietly():
            serialised = _convert(graph, predictor)
            difference = max(_difference(serialised, graph, _examples(predictor, size)) for size in (1, 3))
        if not difference <= TOLERANCE:
            raise PcgenError(f"its graph's output is up to {difference:.2g} away from torch's")
    except Exception as error:
        name = predictor.about["config"]["model"]["name"]
        raise PcgenError(
            f"This {name} cannot be exported: {_why(error)}. Use it through pcgen.load."
        ) from error
    return serialised, difference


def _examples(predictor: Predictor, size: int) -> dict[str, Tensor]:
    """The graph's inputs, by name."""
    about, generator = predictor.about, torch.Generator().manual_seed(size)
    frame = about.get("scan_frame", {"points": about["points"], "radius": 1.0})

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator)

    if "image" in predictor.reads:
        examples = {"image": uniform(size, 3, about["image"]["size"], about["image"]["size"])}
    else:
        examples = {"cloud": (uniform(size, frame["points"], 3) - 0.5) * frame["radius"]}
    if "label" in predictor.reads:
        examples["label"] = torch.arange(size) % len(about["categories"])
    if "support" in predictor.reads:
        examples["support"] = uniform(size + 2, about["points"], 3) - 0.5
    return examples


def _convert(graph: _Graph, predictor: Predictor) -> bytes:
    tensors = tuple(_examples(predictor, 2).values())
    batch, examples = torch.export.Dim("batch"), torch.export.Dim("examples")
    sizes = (tuple({0: examples if name == "support" else batch} for name in graph.names),)
    graph(tensors)  # What the model draws once and keeps is then a constant of the graph.
    # Left to trace for itself, the ONNX exporter would settle for a fixed batch size.
    traced = torch.export.export(graph, (tensors,), dynamic_shapes=sizes, strict=False)
    program = torch.onnx.export(
        traced, input_names=graph.names, output_names=["points"], dynamic_shapes=sizes, verbose=False
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths
    program.model.metadata_props["pcgen"] = json.dumps(_description(predictor, graph))
    return program.model_proto.SerializeToString()


def _difference(serialised: bytes, graph: _Graph, examples: dict[str, Tensor]) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    session = onnxruntime.InferenceSession(serialised, options, providers=["CPUExecutionProvider"])
    (theirs,) = session.run(None, {name: tensor.numpy() for name, tensor in examples.items()})
    return float(np.nan_to_num(np.abs(theirs - graph(tuple(examples.values())).numpy()), nan=np.inf).max())


def _description(predictor: Predictor, graph: _Graph) -> dict[str, Any]:
    """What a program without pcgen must know, to feed the graph."""
    about = predictor.about
    description: dict[str, Any] = {
        key: about[key] for key in ("categories", "up", "scan_frame") if key in about
    }
    if "image" in graph.names:
        description["image"] = about["image"] | {"object_share": OBJECT_SHARE, "luma": LUMA}
    cloud = {"scan": _SCAN, "stored": "Turn it y up, and leave it in the data set's frame."}
    inputs = {
        "image": "RGB from 0 to 1, framed as `image` says. The graph applies the mean and deviation.",
        "cloud": cloud.get(about["normalisation"], _UNIT_BALL),
        "label": "The class's index in `categories`.",
        "support": "Example clouds of the whole batch's class, each y up and in the unit ball.",
    }
    return description | {
        "model": about["config"]["model"]["name"],
        "inputs": {name: inputs[name] for name in graph.names},
        "output": "Points, y up. `up` is the axis that the training data had.",
        "points": graph.points,
    }


def _why(error: BaseException) -> str:
    while error.__cause__ and not isinstance(error, PcgenError):
        error = error.__cause__
    if "Constraints violated" in str(error):
        return "its code fixes the size of the batch, as `len(tensor)` does where `tensor.shape[0]` would not"
    if "data-dependent" in str(error):
        return "the steps that it takes depend on its input, and a graph's cannot"
    frames = traceback.walk_tb(error.__traceback__)
    calls = [(frame.f_globals.get("__name__", ""), frame.f_code.co_name) for frame, _ in frames]
    if ("pcgen.nn.thinning", "thin") in calls:
        return "it draws points from all its examples, and a graph's draw cannot follow their number"
    operations = (
        name for module, name in calls if module.startswith("pcgen.ops") and "uncompiled" not in module
    )
    if kernel := next(operations, None):
        return f"it calls pcgen.ops.{kernel}, whose compiled kernel a graph cannot hold"
    ours = [f"{module}.{name}" for module, name in calls if module.startswith("pcgen") and module != __name__]
    reason = first_line(error).rstrip(".")
    return f"{ours[-1]} cannot be traced ({reason})" if ours else reason


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs its workings, and prints a whole graph when it fails."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
