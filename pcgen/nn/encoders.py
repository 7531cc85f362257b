"""Encoders by name: those in the entry-point group `pcgen.encoders`, and every timm model."""

from typing import Any

from pcgen.errors import unknown
from pcgen.model import Encoder
from pcgen.registry import ENCODERS, check_arguments

# A name, or a mapping of `name` and the encoder's arguments. A model's argument of this type becomes a
# config section of its own, as in `--model.encoder.pretrained false`.
EncoderSpec = str | dict[str, Any]


def encoder_class(name: str) -> type[Encoder]:
    if name in ENCODERS.names():
        return ENCODERS.load(name)
    # timm takes a second to import, which a model that reads clouds need not pay.
    from pcgen.nn.image_encoder import ImageEncoder, timm_names

    if name not in timm_names():
        raise unknown("encoder", name, [*ENCODERS.names(), *timm_names()])
    return ImageEncoder


def create_encoder(spec: EncoderSpec) -> Encoder:
    arguments = {"name": spec} if isinstance(spec, str) else dict(spec)
    name = arguments.get("name", "")
    encoder = encoder_class(name)
    if name in ENCODERS.names():
        del arguments["name"]  # Only the timm encoder serves many names.
    check_arguments(name, encoder, arguments)
    return encoder(**arguments)


def create_point_encoder(spec: EncoderSpec, argument: str) -> Encoder:
    """For a model's `argument` that reads clouds, whatever the task supplies."""
    encoder = create_encoder(spec)
    if encoder.reads != "points":
        raise ValueError(f"{argument} must read points, as pointnet and dgcnn do")
    return encoder
