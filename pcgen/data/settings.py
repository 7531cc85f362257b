"""A config's `data` section."""

from dataclasses import dataclass
from typing import Literal

from pcgen.data.prepare import IMAGE_SIZE
from pcgen.errors import PcgenError


@dataclass(frozen=True)
class DataSettings:
    """What to learn from, and how it is served.

    Args:
        root: A store; a raw folder or archive, which is prepared once; or `procedural:N` shapes per class.
        categories: Class names or synset ids, as a list or joined by commas, or `all`.
        up: The raw data's up axis, if it is not the usual one of its layout or format.
        layout: The raw data's layout, if it could be read as several. `own` overrules a likeness.
        batch_size: Shapes per step, on each device.
        num_workers: Loader processes. By default, none on the CPU and up to 8 beside a GPU.
        image_size: Side of the model's pictures, in pixels.
        background: What lies behind the object.
        framing: `object` cuts the object out, centres it and scales it to the frame, so that a photo can be
            made to look the same. `whole` keeps each picture as it is, as the papers do.
        colour_jitter: In training, scale the object's brightness, and then each of its channels, by a
            factor of up to 2 to this power, either way.
        random_background: In training, the share of pictures that get a random background.
        truth: How true clouds are drawn from the surface: uniformly, or by farthest-point sampling.
        surface_points: Points kept per shape when raw data is prepared. By default 8,192, or twice the
            protocol's count if that is more.
        rotation: In training, turn each cloud about the up axis by up to this many degrees.
        jitter: In training, move each point by Gaussian noise, cut off at this distance per axis.
        stretch: In training, make each shape longer or shorter along each axis, by a factor of up to 1 plus
            this. Its picture is drawn anew from its mesh; one that has no mesh to draw is not stretched.
        cache_gb: Disk space for the outputs of frozen image encoders, over all runs. Framed pictures take
            up to a fifth as much again. 0 turns both off.
    """

    root: str
    categories: list[str] | str = "all"
    up: Literal["x", "y", "z", "-y"] | None = None
    layout: str | None = None
    batch_size: int = 32
    num_workers: int | None = None
    image_size: int = IMAGE_SIZE
    background: Literal["white", "black"] = "white"
    framing: Literal["object", "whole"] = "object"
    colour_jitter: float = 0.0
    random_background: float = 0.0
    truth: Literal["uniform", "farthest"] = "uniform"
    surface_points: int | None = None
    rotation: float = 0.0
    jitter: float = 0.0
    stretch: float = 0.0
    cache_gb: float = 10.0

    def __post_init__(self) -> None:
        lowest = {
            "batch_size": 1,
            "image_size": 16,
            "num_workers": 0,
            "rotation": 0,
            "jitter": 0,
            "cache_gb": 0,
        }
        for name, limit in lowest.items():
            if (getattr(self, name) or 0) < limit:
                raise PcgenError(f"data.{name} must be at least {limit}, not {getattr(self, name)}.")
        for name in ("colour_jitter", "random_background", "stretch"):
            if not 0 <= getattr(self, name) <= 1:
                raise PcgenError(f"data.{name} must be from 0 to 1, not {getattr(self, name)}.")

    @property
    def recolours(self) -> bool:
        return bool(self.colour_jitter or self.random_background)
