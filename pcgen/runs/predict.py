"""A trained model, put to use."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from pcgen import io
from pcgen.data.framing import as_model_input, frame_image
from pcgen.data.geometry import Y_UP, points_of, unit_ball
from pcgen.errors import PcgenError, reading, unknown
from pcgen.io.images import as_rgba
from pcgen.io.points import as_cloud, check_finite
from pcgen.model import Inputs
from pcgen.runs.checkpoint import load_checkpoint

Source = str | Path | np.ndarray | Image.Image


class Predictor:
    def __init__(self, run: str | Path, device: str | None = None) -> None:
        checkpoint = load_checkpoint(run)
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.model, self.about = checkpoint.model.to(self.device), checkpoint.about
        self.reads = self.model.required_inputs()

    @torch.no_grad()
    def predict(self, source: Source, category: str | None = None) -> np.ndarray:
        """An `(N, 3)` cloud for a picture or a cloud, with the up axis of the training data.

        A picture's result lies in the unit ball. A cloud's comes back in its position, units and precision.
        `category` is for models that read the label.
        """
        to_y_up, count = Y_UP[self.about["up"]], self.about["points"]
        image = points = None
        centre, radius, dtype = np.zeros(3), 1.0, np.dtype(np.float32)
        if "image" in self.reads:
            pixels = frame_image(_as_image(source), **self.about["image"])
            image = as_model_input(torch.from_numpy(pixels)[None].to(self.device))
        else:
            shape = _as_shape(source)
            with reading(source if isinstance(source, str | Path) else "The input", "cloud"):
                cloud, dtype = points_of(shape, count), shape.vertices.dtype
                centre, radius = unit_ball(cloud)
            points = torch.from_numpy((cloud - centre) / radius @ to_y_up)[None].float().to(self.device)
        output = self.model(Inputs(image, points, self._label(category), num_points=count)).points[0]
        return (output.cpu().numpy() @ to_y_up.T * radius + centre).astype(dtype)

    def _label(self, category: str | None) -> torch.Tensor | None:
        categories = self.about["categories"]
        if "label" not in self.reads:
            return None
        if category is None:
            raise PcgenError(f"This model needs --category, one of: {', '.join(categories)}.")
        if category not in categories:
            raise unknown("category", category, categories)
        return torch.tensor([categories.index(category)], device=self.device)


def load(run: str | Path, device: str | None = None) -> Predictor:
    """The best checkpoint of a run folder, or a checkpoint file, on the GPU if there is one."""
    return Predictor(run, device)


def _as_image(source: Source) -> Image.Image:
    if isinstance(source, Image.Image):
        return as_rgba(source)
    if isinstance(source, str | Path):
        if Path(source).suffix.lower() in io.SHAPE_SUFFIXES:
            raise PcgenError(f"{source}: this model reads pictures, such as PNG or JPEG, not clouds.")
        return io.read_image(source)
    source = np.asarray(source)
    if source.dtype != np.uint8 or source.ndim < 2 or source.shape[2:] not in ((), (3,), (4,)):
        raise PcgenError(
            f"A picture must be (H, W), (H, W, 3) or (H, W, 4) uint8, not {source.shape} {source.dtype}."
        )
    return Image.fromarray(source)


def _as_shape(source: Source) -> io.Mesh:
    if isinstance(source, Image.Image):
        raise PcgenError("This model reads clouds, not pictures.")
    if isinstance(source, str | Path):
        return io.read_shape(source)
    with reading("The input", "cloud"):
        cloud = as_cloud(np.asarray(source))
        check_finite(cloud)
    return io.Mesh(cloud)
