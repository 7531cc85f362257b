"""ShapeNet-55, ShapeNet-34 and its 21 unseen classes (Yu et al., ICCV 2021): lists of the same clouds."""

from collections.abc import Iterator
from typing import ClassVar

from pcgen.data.categories import category_of
from pcgen.data.layouts import NAME, SPLIT, SYNSET, Layout, Shape, entries, index
from pcgen.data.sources import File
from pcgen.errors import PcgenError


class ShapeNet55(Layout):
    title, lists = "ShapeNet55", "ShapeNet-55"
    pattern = "shapenet_pc/<synset>-<model>.npy and ShapeNet-55/{train,test}.txt"
    obtain = "DATASET.md of github.com/yuxumin/PoinTr links to the clouds; the lists come with that code."
    suffixes: ClassVar = {".npy", ".txt"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        clouds = index(files, f"shapenet_pc/{SYNSET}-{NAME}", ".npy")
        lists = index(files, f"(ShapeNet-55|ShapeNet-34|ShapeNet-Unseen21)/{SPLIT}", ".txt")
        if (clouds and not lists) or 0 < len(lists) == len(files):
            raise PcgenError(
                "ShapeNet-55/34 needs both the clouds in shapenet_pc/ and the lists in ShapeNet-55/, "
                f"ShapeNet-34/ or ShapeNet-Unseen21/. Point to a folder with both.\n{self.obtain}"
            )
        for (folder, split), listing in lists.items():
            for entry in entries(listing) if folder.lower() == self.lists.lower() else ():
                synset, _, model = entry.removesuffix(".npy").partition("-")
                yield Shape.in_file(clouds.get((synset, model)), model, category_of(synset), split)


class ShapeNet34(ShapeNet55):
    title, lists = "ShapeNet34", "ShapeNet-34"
    pattern = "shapenet_pc/<synset>-<model>.npy and ShapeNet-34/{train,test}.txt"


class ShapeNetUnseen21(ShapeNet55):
    title, lists = "Unseen21", "ShapeNet-Unseen21"
    pattern = "shapenet_pc/<synset>-<model>.npy and ShapeNet-Unseen21/test.txt"
