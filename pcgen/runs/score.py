"""Scores any program's output files by pcgen's rules."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pcgen import io
from pcgen.data.geometry import points_of, unit_ball
from pcgen.data.sources import walk
from pcgen.errors import PcgenError, reading, some_of
from pcgen.metrics import Protocol, get_protocol
from pcgen.report.scores import scorecard

MESH_POINTS = 16_384  # Drawn from a mesh where the protocol names no count.

Pairs = dict[str, tuple[Path, Path]]


def score(
    output: str | Path,
    truth: str | Path,
    protocol: str = "as_given",
    metrics: str | Sequence[str] | None = None,
    normalised: bool = False,
) -> dict[str, Any]:
    """The scorecard of two files, or of two folders paired by name, whose sub-folders are categories.

    Outputs lie in their truths' coordinates or, if `normalised`, in their unit balls.
    """
    pairs, unpaired = _pair(Path(output), Path(truth))
    rules, notes = _fit_protocol(get_protocol(protocol).with_metrics(metrics), pairs)
    categories = sorted({_category(name) for name in pairs})
    scores, misplaced = rules.create_metrics(categories), []
    for name, (ours, theirs) in tqdm(pairs.items(), "Scoring", unit="pair", disable=None, delay=2):
        clouds = _clouds(ours, theirs, rules, normalised)
        misplaced += [str(ours)] * _in_other_frames(*clouds)
        try:
            scores.update(clouds[0][None], clouds[1][None], torch.tensor([categories.index(_category(name))]))
        except ValueError as error:
            raise PcgenError(f"{ours} against {theirs}: {error}. A --protocol draws equal counts.") from None
    if scores.set_names and len({cloud.shape for cloud in scores.outputs + scores.truths}) > 1:
        raise PcgenError(f"{scores.set_names[0]} needs clouds of one size. A --protocol draws equal counts.")
    if unpaired:
        notes.append(f"Not scored, for want of a partner ({len(unpaired)}): {some_of(unpaired)}")
    if misplaced:
        notes.append(
            f"Far from the truth's size or position ({len(misplaced)}): {some_of(misplaced)}. "
            "--normalised is for output in the unit ball."
        )
    computed = scores.compute()
    rows = ({key: row[key] for key in scores.pair_names} for row in computed["shapes"])
    return scorecard(
        rules, computed, pairs=dict(zip(pairs, rows, strict=True)), unpaired=unpaired, notes=notes
    )


def _category(name: str) -> str:
    return name.rpartition("/")[0] or "all"


def _fit_protocol(rules: Protocol, pairs: Pairs) -> tuple[Protocol, list[str]]:
    """The smallest cloud sets the count for all, so that one name describes every score."""
    if not (asked := rules.points):
        return rules, []

    def size(path: Path) -> tuple[int, Path]:
        shape = io.read_shape(path)
        return asked if len(shape.faces) else min(len(shape.vertices), asked), path

    sizes = sorted(min(map(size, pair)) for pair in pairs.values())
    (fewest, path), usual = sizes[0], sizes[len(sizes) // 2][0]
    if fewest < usual / 2:
        raise PcgenError(f"{path} has {fewest:,} points, where most pairs have {usual:,}. Mend or remove it.")
    notes = (
        [f"{path} has {fewest:,} of the {asked:,} points that {rules.name} asks."] if fewest < asked else []
    )
    return rules.with_points(fewest), notes


def _clouds(output: Path, truth: Path, rules: Protocol, normalised: bool) -> tuple[Tensor, Tensor]:
    """Both `(N, 3)`. The truth's frame moves both, so a misplaced output is not forgiven."""
    # In a scan a NaN row is a gap, but in a generated cloud it is a fault that must not be scored away.
    shapes = io.read_shape(output, drop_nan=False), io.read_shape(truth)
    partner_size = min((len(shape.vertices) for shape in shapes if not len(shape.faces)), default=MESH_POINTS)

    def draw(shape: io.Mesh, seed: int) -> np.ndarray:
        if len(shape.faces):
            return points_of(shape, rules.points or partner_size, seed)
        # Two clouds are thinned alike, so that a file scores zero against itself.
        return points_of(shape, rules.points or len(shape.vertices))

    with reading(output, "shape"):
        ours = draw(shapes[0], seed=0)
    with reading(truth, "shape"):
        theirs = draw(shapes[1], seed=1)
        if normalised or rules.unit_ball:
            centre, radius = unit_ball(points_of(shapes[1], max(MESH_POINTS, len(shapes[1].vertices))))
            ours = ours * radius + centre if normalised else ours
            if rules.unit_ball:
                ours, theirs = (ours - centre) / radius, (theirs - centre) / radius
    return torch.from_numpy(ours), torch.from_numpy(theirs)


def _in_other_frames(ours: Tensor, theirs: Tensor) -> bool:
    small, large = sorted((cloud - cloud.mean(0)).norm(dim=1).max().item() for cloud in (ours, theirs))
    return large > 3 * small or (ours.mean(0) - theirs.mean(0)).norm().item() > large


def _pair(output: Path, truth: Path) -> tuple[Pairs, list[str]]:
    for path in (output, truth):
        with reading(path, "file or folder"):
            path.stat()
    if not output.is_dir() and not truth.is_dir():
        return {truth.stem: (output, truth)}, []
    if not (output.is_dir() and truth.is_dir()):
        raise PcgenError(f"Of {output} and {truth}, only one is a folder. Give two files or two folders.")
    outputs, truths = _by_name(output), _by_name(truth)
    pairs = {name: (outputs[name], truths[name]) for name in truths if name in outputs}
    if not pairs:
        raise PcgenError(
            f"No cloud in {output} has a partner in {truth}. Their paths must match, up to the extension."
        )
    return pairs, [
        str(path) for side in (outputs, truths) for name, path in side.items() if name not in pairs
    ]


def _by_name(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in walk(folder, set(io.SHAPE_SUFFIXES)):
        name = str(PurePosixPath(path.relative_to(folder).as_posix()).with_suffix(""))
        if found.setdefault(name, path) != path:
            raise PcgenError(f"{found[name]} and {path} have one name, so pairing is ambiguous. Remove one.")
    return found
