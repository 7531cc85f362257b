"""Encoders, and the layers that models share."""

from pcgen.nn.encoders import EncoderSpec, create_encoder
from pcgen.nn.folding import Folding, PatchMLP, join_patches
from pcgen.nn.templates import sample_square
from pcgen.nn.thinning import thin

__all__ = ["EncoderSpec", "Folding", "PatchMLP", "create_encoder", "join_patches", "sample_square", "thin"]
