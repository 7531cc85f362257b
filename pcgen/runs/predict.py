"""A trained model, put to use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from pcgen.data.scan_frame import FramedScan
from pcgen.errors import PcgenError, some_of, unknown
from pcgen.files import hash_number
from pcgen.io import Mesh
from pcgen.model import Inputs
from pcgen.runs.checkpoint import load_checkpoint
from pcgen.runs.queries import Query, Source, cloud_query, picture_query, unit_frame, up_axis

MAX_POINTS = 250_000


class Answer(Protocol):
    def __call__(self, queries: Sequence[Query], number: int = 0) -> list[Mesh]:
        """The shapes for a batch. Each `number` is another sample."""


class Predictor:
    """The model of a run. docs/predict.md tells what each option does."""

    def __init__(self, run: str | Path, device: str | None = None) -> None:
        self.checkpoint, self.device = load_checkpoint(run), _device(device)
        self.model, self.about = self.checkpoint.model.to(self.device), self.checkpoint.about
        self.reads = self.model.required_inputs()

    def predict(
        self,
        source: Source,
        category: str | None = None,
        *,
        mask: Source | None = None,
        support: str | Path | None = None,
        points: int | None = None,
        seed: int = 0,
        up: str | None = None,
    ) -> np.ndarray:
        """An `(N, 3)` cloud for a picture or a cloud, given as a path, a PIL image, an array or a tensor.

        A picture's result lies in the unit ball. A cloud's comes back in its position, units and precision.
        """
        return self._one(source, mask, up, category, support, points, seed).vertices

    def mesh(
        self, source: Source, *, mask: Source | None = None, up: str | None = None, **options: Any
    ) -> Mesh:
        """Vertices and triangles, with the options of `predict`, if the model folds surfaces."""
        return self._one(source, mask, up, **options, mesh=True)

    @torch.no_grad()
    def sample(
        self, *, points: int | None = None, seed: int = 0, up: str | None = None, number: int = 0
    ) -> np.ndarray:
        """A generative model's new `(N, 3)` shape, in the unit ball. Each seed has any `number` of them."""
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(_variant(seed, number))
            clouds = self.model.sample(1, self.point_count(points))
        if clouds is None:
            raise PcgenError("This model makes no shapes from nothing. Give it an input.")
        return _restored(clouds[0], unit_frame(up_axis(self.about, up)))

    def read(self, source: Source, mask: Source | None = None, up: str | None = None) -> Query:
        self.check_mask(mask)
        if "image" in self.reads:
            return picture_query(source, mask, self.about, up)
        return cloud_query(source, self.about, up)

    def check_mask(self, mask: object) -> None:
        if mask is not None and "image" not in self.reads:
            raise PcgenError("This model reads clouds, which have no mask. Drop --mask.")

    @contextmanager
    def answering(
        self,
        category: str | None = None,
        support: str | Path | None = None,
        points: int | None = None,
        seed: int = 0,
        *,
        mesh: bool = False,
        up: str | None = None,
    ) -> Iterator[Answer]:
        """Gives a function that answers batches of `read`'s queries. A support set is studied only once."""
        count, field = self.point_count(points), "image" if "image" in self.reads else "points"

        @torch.no_grad()
        def answer(queries: Sequence[Query], number: int = 0) -> list[Mesh]:
            if (variant := _variant(seed, number)) and not self.model.varies:
                raise PcgenError("This model gives one shape for each input. Drop --samples and --seed.")
            given: dict[str, Any] = {field: torch.stack([each.tensor for each in queries]).to(self.device)}
            inputs = complete(Inputs(**given, num_points=count, variant=variant))
            if (output := self.model.mesh(inputs) if mesh else self.model(inputs)) is None:
                raise PcgenError("This model folds no surfaces, so it has no mesh. Ask it for a cloud.")
            faces = [output.faces.cpu().numpy()] if mesh and output.faces is not None else []
            clouds = zip(output.points, queries, strict=True)
            return [Mesh(_restored(cloud, query.frame), *faces) for cloud, query in clouds]

        with self._of_class(category, support, up) as complete:
            yield answer

    def point_count(self, points: int | None) -> int:
        if points is None:
            return self.about["points"]
        if (most := self.model.max_points) and points > most:
            raise PcgenError(
                f"This model's layers make at most {most:,} points, not {points:,}. Lower --points."
            )
        limit = max(MAX_POINTS, self.about["points"])
        if not 1 <= points <= limit:
            raise PcgenError(f"--points must be from 1 to {limit:,}, not {points:,}.")
        return points

    def _one(self, source: Source, mask: Source | None, up: str | None, *options: Any, **named: Any) -> Mesh:
        query = self.read(source, mask, up)
        with self.answering(*options, up=up, **named) as answer:
            return answer([query])[0]

    def _of_class(
        self, category: str | None, support: str | Path | None, up: str | None
    ) -> AbstractContextManager[Callable[[Inputs], Inputs]]:
        """Gives a function that adds what the model must know of the inputs' class."""
        if support is not None:
            if category is not None:
                raise PcgenError("Give --category for a class that the model knows, or else --support.")
            from pcgen.runs.support import supported  # It imports the losses.

            return supported(self.checkpoint, Path(support), up, self.device)
        if "support" in self.reads:
            raise PcgenError("This model needs a few shapes of the object's class. Pass --support FOLDER.")
        if "label" not in self.reads:
            return nullcontext(lambda inputs: inputs)
        categories = self.about["categories"]
        if category is None:
            raise PcgenError(f"This model needs --category, one of: {some_of(categories, 55)}.")
        if category not in categories:
            raise unknown("category", category, categories)
        return nullcontext(lambda inputs: _labelled(inputs, categories.index(category)))


def load(run: str | Path, device: str | None = None) -> Predictor:
    """The best checkpoint of a run folder, or a checkpoint file, on the GPU if there is one."""
    return Predictor(run, device)


def _device(name: str | None) -> torch.device:
    try:
        probe = torch.zeros(1, device=name or ("cuda" if torch.cuda.is_available() else "cpu"))
        probe.item()  # The device `meta` holds no values.
        return probe.device
    except (RuntimeError, AssertionError, ImportError):  # torch asserts that it was built with CUDA.
        raise PcgenError(f"There is no device '{name}' here. Try cpu, or cuda:0.") from None


def _variant(seed: int, number: int) -> int:
    """Torch's generator reads only 32 bits of a seed."""
    return 1 + hash_number(int(seed), int(number)) % 2**31 if seed or number else 0


def _labelled(inputs: Inputs, label: int) -> Inputs:
    batch = inputs.points if inputs.image is None else inputs.image
    assert batch is not None
    return replace(inputs, label=torch.full((len(batch),), label, device=batch.device))


def _restored(cloud: torch.Tensor, frame: FramedScan) -> np.ndarray:
    if not cloud.isfinite().all():
        raise PcgenError("The model gives NaN or infinite points: its training diverged. Use another run.")
    return frame.restore(cloud.float().cpu().numpy())
