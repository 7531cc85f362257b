"""The clouds that papers on generation and single-view reconstruction drew from ShapeNetCore."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import ClassVar

from pcgen.data.categories import category_of
from pcgen.data.layouts import NAME, SPLIT, SYNSET, Layout, Shape, entries, index
from pcgen.data.layouts.pictures import by_name, r2n2_views, with_views
from pcgen.data.sources import File


class PC15k(Layout):
    title = "ShapeNetCore.v2.PC15k"
    pattern = "<synset>/{train,val,test}/<model>.npy"
    obtain = "The README of github.com/stevenygd/PointFlow links to it."
    suffixes: ClassVar = {".npy"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        for (synset, split, model), file in index(files, f"{SYNSET}/{SPLIT}/{NAME}", ".npy").items():
            yield Shape.in_file(file, model, category_of(synset), split)


class AtlasNetClouds(Layout):
    """AtlasNet's split and views: the first 80% of a class train on views 1 to 23, and the rest test on 0."""

    title = "ShapeNetV1PointCloud"
    pattern = "<synset>/<model>.points.ply.npy, with 3D-R2N2's <synset>/<model>/rendering/00.png if any"
    obtain = "doc/data.md of github.com/ThibaultGROUEIX/AtlasNet says how to get the clouds and renderings."
    suffixes: ClassVar = {".npy", ".png"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if not (clouds := index(files, rf"{SYNSET}/{NAME}\.points\.ply", ".npy")):
            return
        shapes = []
        for synset, keys in groupby(clouds, lambda key: key[0]):
            members = sorted((clouds[key] for key in keys), key=lambda file: file.path.name)
            for rank, file in enumerate(members):
                split = "train" if rank < int(0.8 * len(members)) else "test"
                shapes.append(Shape.in_file(file, file.path.name.split(".")[0], category_of(synset), split))
        for shape in with_views(shapes, r2n2_views(files)):
            first, rest = shape.images[:1], shape.images[1:]
            yield replace(shape, images=first if shape.split == "test" else rest or first)


class ShapeNetClouds(Layout):
    title = "The dissertation's ShapeNet"
    pattern = "<synset>/<model>/models/{npy_file.npy,images/*.png} and <synset>_{train,test}.txt"
    obtain = "Make it from ShapeNetCore v2 with the code of github.com/voidstrike/TDPNet."
    suffixes: ClassVar = {".npy", ".png", ".txt"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        if not (clouds := index(files, f"{SYNSET}/{NAME}/models/npy_file", ".npy")):
            return
        official: dict[tuple[str, ...], str] = {
            (synset, entry.rstrip("/").rpartition("/")[2]): split
            for (synset, split), listing in index(files, f"{SYNSET}_{SPLIT}", ".txt").items()
            for entry in entries(listing)
        }
        listed, shapes = {synset for synset, _ in official}, []
        for synset, model in sorted({*clouds, *official}):
            split = official.get((synset, model), "train") if synset in listed else None
            shapes.append(Shape.in_file(clouds.get((synset, model)), model, category_of(synset), split))
        views = index(files, f"{SYNSET}/{NAME}/models/images/{NAME}", ".png")
        yield from with_views(shapes, by_name(views))
