"""ModelNet10 and ModelNet40 (Wu et al., CVPR 2015)."""

from collections.abc import Iterator
from typing import ClassVar

from pcgen.data.layouts import Layout, Shape
from pcgen.data.sources import File


class ModelNet(Layout):
    title = "ModelNet"
    pattern = "<class>/{train,test}/<name>.off"
    obtain = "Download ModelNet10.zip or ModelNet40.zip from https://modelnet.cs.princeton.edu."
    suffixes: ClassVar = {".off"}
    up = "z"

    def find(self, files: list[File]) -> Iterator[Shape]:
        for file in files:
            split, category = file.path.parent.name.lower(), file.path.parent.parent.name
            if file.path.suffix.lower() == ".off" and category and split in ("train", "val", "test"):
                yield Shape.in_file(file, file.path.stem, category, split)
