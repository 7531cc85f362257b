"""ShapeNetCore v1 and v2 (Chang et al., 2015), with the official split if `all.csv` lies among them."""

import csv
from collections.abc import Iterator
from typing import ClassVar

from pcgen.data.categories import category_of
from pcgen.data.layouts import NAME, SYNSET, Layout, Shape, index
from pcgen.data.layouts.pictures import r2n2_views, with_views
from pcgen.data.sources import File
from pcgen.errors import PcgenError, reading


class ShapeNetCore(Layout):
    title = "ShapeNet"
    pattern = "<synset>/<model>/model.obj or <synset>/<model>/models/model_normalized.obj"
    obtain = (
        "With an account, accept the terms at https://huggingface.co/datasets/ShapeNet/ShapeNetCore "
        "and download one zip per class (see also https://shapenet.org)."
    )
    suffixes: ClassVar = {".obj", ".csv", ".png"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if not (models := index(files, f"{SYNSET}/{NAME}/(?:model|models/model_normalized)", ".obj")):
            return
        listing = index(files, "all", ".csv").get(())
        official = _official_split(listing) if listing else {}
        splits = {model: split for (_, model), split in official.items()}
        # Classes are downloaded one by one, so only those that are here can lack a model.
        synsets, shapes = {synset for synset, _ in models}, []
        for synset, model in sorted({*models, *(key for key in official if key[0] in synsets)}):
            # A model that the official list leaves out must not join its test split.
            split = splits.get(model, "train") if official else None
            shapes.append(Shape.in_file(models.get((synset, model)), model, category_of(synset), split))
        yield from with_views(shapes, r2n2_views(files))


def _official_split(file: File) -> dict[tuple[str, str], str]:
    with reading(file.path, "split list with the columns synsetId, modelId and split"):
        rows = csv.DictReader(file.read().decode("utf-8-sig").splitlines())
        splits = {
            (row["synsetId"].zfill(8), row["modelId"]): row["split"].strip().lower()
            for row in rows
            if row["modelId"]
        }
        if others := set(splits.values()) - {"train", "val", "test"}:
            raise PcgenError(f"'{min(others)}' is not a split. Use train, val or test.")
        return splits
