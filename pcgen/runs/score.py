"""Scores any program's output files by pcgen's rules."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from pcgen import io
from pcgen.data.geometry import points_of, unit_ball
from pcgen.data.sources import walk
from pcgen.errors import PcgenError, reading
from pcgen.metrics import Protocol, get_protocol
from pcgen.report.scores import scorecard

MESH_POINTS = 16_384  # Drawn from a mesh where the protocol names no count.
_NAMES_SHOWN = 10


def score(
    output: str | Path,
    truth: str | Path,
    protocol: str = "as_given",
    metrics: str | Sequence[str] | None = None,
) -> dict[str, Any]:
    """The scorecard of two files, or of two folders paired by name, whose sub-folders are categories."""
    pairs, unpaired = _pair(Path(output), Path(truth))
    rules = get_protocol(protocol).with_metrics(metrics)
    if rules.points:  # The smallest cloud sets the count for all, so that one name describes every score.
        shapes = (io.read_shape(path) for pair in pairs.values() for path in pair)
        rules = rules.with_points(
            min((len(s.vertices) for s in shapes if not len(s.faces)), default=rules.points)
        )
    categories = sorted({_category(name) for name in pairs})
    scores = rules.create_metrics(categories)
    for name, (ours, theirs) in tqdm(pairs.items(), "Scoring", unit="pair", disable=None, delay=2):
        clouds = _clouds(ours, theirs, rules)
        try:
            scores.update(clouds[0], clouds[1], torch.tensor([categories.index(_category(name))]))
        except ValueError as error:
            raise PcgenError(f"{ours} against {theirs}: {error}. A --protocol draws equal counts.") from None
    if scores.set_names and len({cloud.shape for cloud in scores.outputs + scores.truths}) > 1:
        raise PcgenError(f"{scores.set_names[0]} needs clouds of one size. A --protocol draws equal counts.")
    computed = scores.compute()
    each = {
        name: {key: row[key] for key in scores.pair_names}
        for name, row in zip(pairs, computed["shapes"], strict=True)
    }
    shown = ", ".join(unpaired[:_NAMES_SHOWN]) + (", ..." if len(unpaired) > _NAMES_SHOWN else "")
    notes = [f"Not scored, for want of a partner ({len(unpaired)}): {shown}"] if unpaired else []
    return scorecard(rules, computed, pairs=each, unpaired=unpaired, notes=notes)


def _category(name: str) -> str:
    return name.rpartition("/")[0] or "all"


def _clouds(output: Path, truth: Path, rules: Protocol) -> list[torch.Tensor]:
    """Both `(1, N, 3)`. The truth's frame moves both, so a misplaced output is not forgiven."""
    clouds, frame = [], (np.zeros(3), 1.0)
    shapes = [io.read_shape(output), io.read_shape(truth)]
    for seed, (path, shape, other) in enumerate(zip((output, truth), shapes, shapes[::-1], strict=True)):
        is_mesh = len(shape.faces) > 0
        natural = (
            len(shape.vertices) if not is_mesh else MESH_POINTS if len(other.faces) else len(other.vertices)
        )
        with reading(path, "shape"):
            # Two clouds are thinned alike, so that a file scores zero against itself.
            clouds.append(points_of(shape, rules.points or natural, seed if is_mesh else 0))
            if rules.unit_ball and seed:
                frame = unit_ball(points_of(shape, MESH_POINTS) if is_mesh else shape.vertices)
    return [torch.from_numpy((cloud - frame[0]) / frame[1])[None] for cloud in clouds]


def _pair(output: Path, truth: Path) -> tuple[dict[str, tuple[Path, Path]], list[str]]:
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
