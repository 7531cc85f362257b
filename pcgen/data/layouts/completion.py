"""The completion benchmarks that come with partial scans."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import ClassVar

import numpy as np

from pcgen.data.categories import category_of
from pcgen.data.layouts import NAME, SPLIT, SYNSET, Layout, Shape, entries, index, missing
from pcgen.data.layouts.tables import count_rows, row_classes, row_points, row_shape
from pcgen.data.sources import File
from pcgen.errors import PcgenError, reading
from pcgen.io import parse_shape

MVP_CLASSES = (
    *("airplane", "cabinet", "car", "chair", "lamp", "sofa", "table", "watercraft"),
    *("bed", "bench", "bookshelf", "bus", "guitar", "motorbike", "pistol", "skateboard"),
)
_POINTR = "DATASET.md of github.com/yuxumin/PoinTr links to it."
Key = tuple[str, ...]  # Split, synset and model


class Completion3D(Layout):
    title = "Completion3D"
    pattern = "{train,val,test}/{partial,gt}/<synset>/<model>.h5"
    obtain = "The README of github.com/lynetcha/completion3d links to it."
    suffixes: ClassVar = {".h5", ".list"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if scans := index(files, rf"{SPLIT}/partial/(0\d{{7}}|all)/{NAME}", ".h5"):
            lists = index(files, SPLIT, ".list")
            listed = [(*split, *entry.split("/")[-2:]) for split in lists for entry in entries(lists[split])]
            truths = index(files, f"{SPLIT}/gt/{SYNSET}/{NAME}", ".h5")
            yield from _pairs(truths, scans, [key for key in listed if len(key) == 3])


class PCN(Layout):
    title = "PCN"
    pattern = "<split>/complete/<synset>/<model>.pcd and <split>/partial/<synset>/<model>/00.pcd"
    obtain = _POINTR
    suffixes: ClassVar = {".pcd", ".json"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if scans := index(files, rf"{SPLIT}/partial/{SYNSET}/{NAME}/(\d+)", ".pcd"):
            truths = index(files, f"{SPLIT}/complete/{SYNSET}/{NAME}", ".pcd")
            yield from _pairs(truths, scans, _taxonomy(files, "PCN"))


class MVP(Layout):
    title = "MVP"
    pattern = "MVP_{Train,Test}_CP.h5"
    obtain = "completion/README.md of github.com/paul007pl/MVP_Benchmark says how to get it."
    suffixes: ClassVar = {".h5"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        for (split,), file in index(files, f"MVP_{SPLIT}_CP", ".h5").items():
            truths, scans = count_rows(file, "complete_pcds"), count_rows(file, "incomplete_pcds")
            if not 0 < truths <= scans or scans % truths:
                raise PcgenError(f"{file.path} has {scans:,} scans of {truths:,} shapes. Copy it again.")
            classes, views = row_classes(file, "labels", scans, MVP_CLASSES), scans // truths
            for row in range(truths):
                its = range(row * views, (row + 1) * views)
                partials = [partial(row_points, file, "incomplete_pcds", scan) for scan in its]
                load = partial(row_shape, file, "complete_pcds", row)
                yield Shape(f"{split}_{row:05}", classes[its[0]], split, load, file, partials=partials)


class KITTI(Layout):
    title = "KITTI"
    pattern = "cars/frame_0_car_0.pcd and bboxes/frame_0_car_0.txt"
    obtain = _POINTR
    suffixes: ClassVar = {".pcd", ".txt", ".json"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if not (scans := index(files, r"cars/(frame_\d+_car_\d+)", ".pcd")):
            return
        boxes = index(files, f"bboxes/{NAME}", ".txt")
        for key in sorted({key[2:] for key in _taxonomy(files, "KITTI")} or scans):
            scan, box = scans.get(key), boxes.get(key)
            load = partial(_in_box_pose, scan, box) if scan and box else missing("its scan or its box")
            yield Shape(key[0], "car", "test", None, scan, partials=[load])


def _in_box_pose(scan: File, box: File) -> np.ndarray:
    """As PCN's cars lie: centred, one unit long along x, and y up. Like PCN, this swaps y and z."""
    with reading(box.location, "box"):
        corners = parse_shape(box.read(), ".txt", drop_nan=False).vertices
        if len(corners) != 8 or not (length := np.hypot(*(corners[3] - corners[0])[:2])):
            raise PcgenError("it is not the eight corners of a box. Copy it again.")
    cos, sin = (corners[3] - corners[0])[:2] / length
    centre = (corners.min(0) + corners.max(0)) / 2
    return (scan.points() - centre) @ np.array([[cos, 0, -sin], [sin, 0, cos], [0, 1, 0]]) / length


def _taxonomy(files: list[File], name: str) -> list[Key]:
    """The lists in PoinTr's JSON file, which comes with its code and so may be absent."""
    if not (file := index(files, name, ".json").get(())):
        return []
    with reading(file.location, "list of classes, with taxonomy_id, train, val and test"):
        return [
            (split, each["taxonomy_id"], model)
            for each in json.loads(file.read())
            for split in ("train", "val", "test")
            for model in each.get(split, ())
        ]


def _pairs(truths: dict[Key, File], scans: dict[Key, File], listed: Iterable[Key]) -> Iterator[Shape]:
    """A split is what its list names, or else what its folders hold."""
    partials = defaultdict(list)
    for key, file in scans.items():
        partials[key[:3]].append(file.points)
    keys = set(listed)
    splits = {split for split, _, _ in keys}
    for key in sorted(keys | {key for key in (*truths, *partials) if key[0] not in splits}):
        split, synset, model = key
        its = partials.get(key) or [missing("its partial scan")]
        if synset == "all":  # Completion3D withholds the classes and truths of its test split.
            yield Shape(model, synset, split, None, scans.get(key), partials=its)
        else:
            yield Shape.in_file(truths.get(key), model, category_of(synset), split, partials=its)
