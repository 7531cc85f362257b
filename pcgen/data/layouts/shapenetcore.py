"""ShapeNetCore v1 and v2 (Chang et al., 2015), with the official split if `all.csv` lies among them."""

import csv
import re
from collections.abc import Iterator
from typing import ClassVar

from pcgen.data.categories import SYNSETS
from pcgen.data.layouts import Layout, Shape
from pcgen.data.sources import File
from pcgen.errors import PcgenError, reading

_MODEL = re.compile(r"(?:^|/)(\d{8})/([^/]+)/(?:model|models/model_normalized)\.obj$", re.IGNORECASE)


class ShapeNetCore(Layout):
    title = "ShapeNet"
    pattern = "<synset>/<model>/model.obj or <synset>/<model>/models/model_normalized.obj"
    obtain = (
        "With an account, accept the terms at https://huggingface.co/datasets/ShapeNet/ShapeNetCore "
        "and download one zip per class (see also https://shapenet.org)."
    )
    suffixes: ClassVar = {".obj", ".csv"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        models = [(file, match[1], match[2]) for file in files if (match := _MODEL.search(str(file.path)))]
        official = _official_split(files) if models else {}
        for file, synset, model in models:
            # A model that the official list leaves out must not join its test split.
            split = official.get(model, "train") if official else None
            yield Shape.in_file(file, model, SYNSETS.get(synset, synset), split)


def _official_split(files: list[File]) -> dict[str, str]:
    for file in files:
        if file.path.name == "all.csv":
            with reading(file.path, "split list with the columns modelId and split"):
                rows = csv.DictReader(file.read().decode("utf-8-sig").splitlines())
                splits = {row["modelId"]: row["split"].strip().lower() for row in rows if row["modelId"]}
                if others := set(splits.values()) - {"train", "val", "test"}:
                    raise PcgenError(f"'{min(others)}' is not a split. Use train, val or test.")
                return splits
    return {}
