"""ModelNet10 and ModelNet40 (Wu et al., CVPR 2015), as meshes and as the clouds drawn from them."""

import re
from collections.abc import Iterator
from typing import ClassVar

from pcgen.data.categories import MODELNET40
from pcgen.data.layouts import NAME, SPLIT, Layout, Shape, entries, index
from pcgen.data.layouts.own_names import says_partial, says_scan
from pcgen.data.layouts.pictures import MODELNET_ID, PICTURES, modelnet_views, with_views
from pcgen.data.layouts.tables import labelled_shapes, listed_tables
from pcgen.data.layouts.upright import with_measured_up
from pcgen.data.sources import File
from pcgen.errors import PcgenError
from pcgen.io import SHAPE_SUFFIXES


class ModelNet(Layout):
    title = "ModelNet"
    pattern = "<class>/{train,test}/<class>_0001.off, with MVCNN's or the dissertation's views if any"
    obtain = "Download ModelNet10.zip or ModelNet40.zip from https://modelnet.cs.princeton.edu."
    suffixes: ClassVar = {".off", *PICTURES}
    up = "z"

    def find(self, files: list[File]) -> Iterator[Shape]:
        if shapes := _in_split_folders(files, ".off"):
            yield from with_views(shapes, modelnet_views(files))


class ModelNetClouds(Layout):
    title = "The dissertation's ModelNet"
    pattern = "<class>/{train,test}/<item>.ply, beside a root of <class>/{train,test}/<item>/<views>"
    obtain = "Make it with the code of github.com/voidstrike/TDPNet."
    suffixes: ClassVar = {".ply", *PICTURES}
    up = "z"

    def find(self, files: list[File]) -> Iterator[Shape]:
        # Without the views, nothing tells these clouds from a user's own.
        if (shapes := _in_split_folders(files, ".ply")) and (views := modelnet_views(files)):
            yield from with_views(with_measured_up(shapes), views)


class ModelNetResampled(Layout):
    title = "modelnet40_normal_resampled"
    pattern = "<class>/<class>_0001.txt and modelnet{10,40}_{train,test}.txt"
    obtain = "The README of github.com/yanx27/Pointnet_Pointnet2_pytorch links to it."
    suffixes: ClassVar = {".txt", *PICTURES}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if not (lists := index(files, f"modelnet(10|40)_{SPLIT}", ".txt")):
            return
        clouds = index(files, rf"[^/]+/{MODELNET_ID}", ".txt")
        shapes = [
            Shape.in_file(clouds.get((name,)), name, name.rpartition("_")[0], split)
            for (size, split), listing in lists.items()
            if size == max(lists)[0]  # The download has the lists of both.
            for name in entries(listing)
        ]
        if clouds:
            yield from with_views(with_measured_up(shapes), modelnet_views(files))


class ModelNetHDF5(Layout):
    title = "modelnet40_ply_hdf5_2048"
    pattern = "ply_data_{train,test}*.h5 and shape_names.txt"
    obtain = "The data loader of github.com/WangYueFt/dgcnn gives its address."
    suffixes: ClassVar = {".h5", ".txt"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if not (tables := index(files, rf"ply_data_{SPLIT}(\w*)", ".h5")):
            return
        folders = {file.path.parent for file in tables.values()}
        beside = [file for file in files if file.path.parent in folders]
        first = next(iter(tables.values())).location
        if names := index(beside, "shape_names", ".txt"):
            classes = entries(names[()])
        elif "modelnet40" in first.lower():
            classes = list(MODELNET40)
        else:  # Other data sets have files of these names, and other classes.
            raise PcgenError(f"{first} has no shape_names.txt beside it. Point to a folder with both.")
        lists = index(beside, f"{SPLIT}_files", ".txt")
        shapes: list[Shape] = []
        for split in ("train", "val", "test"):
            present = {file.path.name: file for (its, _), file in tables.items() if its == split}
            for file in listed_tables(lists[split,], present) if (split,) in lists else present.values():
                shapes += labelled_shapes(file, split, classes)
        yield from with_measured_up(shapes)


def _in_split_folders(files: list[File], suffix: str) -> list[Shape]:
    """None unless the folders hold just ModelNet's classes and names, once each, and so are no user's own."""
    place = re.compile(rf"(?:^|/){NAME}/{SPLIT}/([^/.]+)[^/]*\Z", re.IGNORECASE)
    theirs, others = [], set()
    for file in files:
        if file.location.lower().endswith(SHAPE_SUFFIXES) and (match := place.search(file.location)):
            category, _, name = match.groups()
            if category.lower() not in MODELNET40 or not re.fullmatch(rf"{category}_\d{{4}}", name):
                return []
            if file.location.lower().endswith(suffix):
                theirs.append(file)
            else:
                others.add(name)
    names = {file.path.name.partition(".")[0] for file in theirs}
    # Copies in other formats may lie beside them, but no further shapes, and no partial scans.
    has_scans = any(says_partial(f.path) for f in theirs) or len({says_scan(f.path) for f in theirs}) > 1
    if others - names or has_scans:
        return []
    found = index(theirs, rf"{NAME}/{SPLIT}/([^/.]+)[^/]*", suffix)
    return [Shape.in_file(file, name, category, split) for (category, split, name), file in found.items()]
