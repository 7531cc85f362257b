"""PointDA-10 (Qin et al., NeurIPS 2019): ten classes in three domains, each a layout of its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from pcgen.data.layouts import NAME, SPLIT, Layout, Shape, index
from pcgen.data.layouts.tables import labelled_shapes, listed_tables
from pcgen.data.layouts.upright import with_measured_up
from pcgen.data.sources import File

CLASSES = ("bathtub", "bed", "bookshelf", "cabinet", "chair", "lamp", "monitor", "plant", "sofa", "table")
_OBTAIN = "The README of github.com/canqin001/PointDAN links to PointDA_data."


class PointDAModelNet(Layout):
    title = "PointDA"
    pattern = "modelnet/<class>/{train,test}/*.npy"
    obtain = _OBTAIN
    suffixes: ClassVar = {".npy"}
    up = "z"

    def find(self, files: list[File]) -> Iterator[Shape]:
        yield from _domain(files, "modelnet")


class PointDAShapeNet(Layout):
    title = "PointDA"
    pattern = "shapenet/<class>/{train,test}/*.npy"
    obtain = _OBTAIN
    suffixes: ClassVar = {".npy"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        for shape in _domain(files, "shapenet"):
            # ShapeNetCore has no plants, and those that were added to it are z up.
            yield replace(shape, up="z") if shape.category == "plant" else shape


class PointDAScanNet(Layout):
    title = "PointDA"
    pattern = "scannet/*.h5 and scannet/{train,test}_files.txt"
    obtain = _OBTAIN
    suffixes: ClassVar = {".h5", ".txt"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        tables = {file.path.name: file for file in index(files, f"scannet/{NAME}", ".h5").values()}
        yield from with_measured_up(
            shape
            for (split,), listing in index(files, f"scannet/{SPLIT}_files", ".txt").items()
            for file in listed_tables(listing, tables)
            for shape in labelled_shapes(file, split, CLASSES)
        )


def _domain(files: list[File], domain: str) -> list[Shape]:
    clouds = index(files, f"{domain}/{NAME}/{SPLIT}/{NAME}", ".npy")
    folders = sorted({folder for folder, _, _ in clouds})
    if {*folders} <= {*CLASSES}:
        classes = {folder: folder for folder in folders}
    elif len(folders) == len(CLASSES) and all("pointda" in file.location.lower() for file in clouds.values()):
        classes = dict(zip(folders, CLASSES, strict=True))  # The label is the folder's rank.
    else:
        return []
    return with_measured_up(
        Shape.in_file(file, name, classes[folder], split) for (folder, split, name), file in clouds.items()
    )
