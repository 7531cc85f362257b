"""RUN PICTURES OUTPUT: a cloud for each picture, which is cut out and framed just as pcgen does it."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from pcgen.data.framing import Framing
from pcgen.runs.checkpoint import load_checkpoint

from .networks import clouds_and_codes, textbook

run, source, output = map(Path, sys.argv[1:])
checkpoint, paths = load_checkpoint(run), sorted(source.iterdir())
framing = Framing(**checkpoint.about["image"])
pictures = np.stack([framing.photo(Image.open(path).convert("RGBA"))[:1] for path in paths])  # They are grey.
clouds, _ = clouds_and_codes(
    textbook(checkpoint.model), torch.from_numpy(pictures), checkpoint.about["points"]
)
output.mkdir()
for path, cloud in zip(paths, clouds, strict=True):
    np.save(output / path.stem, cloud.numpy())
