"""Splits for data sets that lack them. They follow from shapes' names, so every run gets the same."""

from collections import defaultdict
from dataclasses import replace

from pcgen.data.layouts import Shape
from pcgen.files import hash_number

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.05


def complete_splits(shapes: list[Shape]) -> list[Shape]:
    """Give every shape a split. Adding shapes never moves an old one into the test split.

    A shape is tested if its name hashes below a fixed share, or lowest of all. A name that is neither can
    never become so; any rule that looked at a class's size would break that.
    """
    has_test = any(shape.split == "test" for shape in shapes)
    test = set() if has_test else _pick([s for s in shapes if s.split is None], "test", TEST_SHARE)
    shapes = [replace(s, split=s.split or ("test" if s.name in test else "train")) for s in shapes]

    validated = {shape.category for shape in shapes if shape.split == "val"}
    training = defaultdict(list)
    for shape in shapes:
        if shape.split == "train" and shape.category not in validated:
            training[shape.category].append(shape)
    groups = [members for members in training.values() if len(members) > 1]
    if not groups and not validated and len(training) > 1:  # One whole class must do.
        groups = [[members[0] for members in training.values()]]
    val = set()
    for members in groups:
        picked = _pick(members, "val", VALIDATION_SHARE)
        val |= {id(shape) for shape in [each for each in members if each.name in picked][: len(members) - 1]}
    return [replace(shape, split="val") if id(shape) in val else shape for shape in shapes]


def _pick(shapes: list[Shape], purpose: str, share: float) -> set[str]:
    """The names that hash below `share`, or else the lowest."""
    draws = sorted((hash_number(purpose, shape.name) / 2**64, shape.name) for shape in shapes)
    return {name for rank, (draw, name) in enumerate(draws) if draw < share or rank == 0}
