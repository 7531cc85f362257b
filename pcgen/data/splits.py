"""Splits for data sets that lack them. They follow from shapes' names, so every run gets the same."""

from collections import defaultdict
from dataclasses import replace

from pcgen.data.layouts import Shape
from pcgen.files import hash_number

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.05


def complete_splits(shapes: list[Shape]) -> list[Shape]:
    """Give each category a test split if it has no split at all, and carve validation out of training."""
    by_category = defaultdict(list)
    for shape in shapes:
        by_category[shape.category].append(shape)
    result = []
    for members in by_category.values():
        test = _pick([shape for shape in members if shape.split is None], "test", TEST_SHARE, spare=2)
        members = [replace(s, split=s.split or ("test" if s.name in test else "train")) for s in members]
        if not any(shape.split == "val" for shape in members):
            val = _pick(
                [shape for shape in members if shape.split == "train"], "val", VALIDATION_SHARE, spare=1
            )
            members = [
                replace(s, split="val") if s.split == "train" and s.name in val else s for s in members
            ]
        result += members
    return result


def _pick(shapes: list[Shape], purpose: str, share: float, spare: int) -> set[str]:
    """The names that hash below `share`, or else the lowest, but always leaving `spare` of them."""
    draws = sorted((hash_number(purpose, shape.name) / 2**64, shape.name) for shape in shapes)
    return {name for rank, (draw, name) in enumerate(draws[:-spare]) if draw < share or rank == 0}
