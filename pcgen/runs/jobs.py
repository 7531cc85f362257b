"""What `pcgen predict` reads, and where it writes. Every clash is found before anything is written."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pcgen import io
from pcgen.data.layouts.own_names import is_note
from pcgen.data.sources import walk
from pcgen.errors import PcgenError
from pcgen.runs.ledger import Ledger

MAX_SAMPLES = 10_000
_MASK_ENDINGS = ("_mask", "-mask", ".mask")


@dataclass(frozen=True)
class Destination:
    path: Path
    is_file: bool
    suffix: str
    mesh: bool
    samples: int

    def targets(self, name: Path) -> list[Path]:
        """One for each sample. `name` has no extension, and is used within a folder."""
        stem = self.path.with_suffix("") if self.is_file else self.path / name
        width = len(str(self.samples - 1))
        marks = [f"_{number:0{width}}" for number in range(self.samples)] if self.samples > 1 else [""]
        return [stem.with_name(f"{stem.name}{mark}{self.suffix}") for mark in marks]


@dataclass(frozen=True)
class Job:
    source: Path
    mask: Path | None
    targets: list[Path]


def destination(output: str, format: str | None, mesh: bool, samples: int) -> Destination:
    """A name that ends in an extension is a file. OBJ and GLB can only mean a mesh."""
    path = Path(output)
    is_file = path.suffix[1:2].isalpha() and not path.is_dir() and not output.endswith(("/", os.sep))
    suffix = path.suffix if is_file else f".{format or 'ply'}"
    if format and suffix.lower() != f".{format}":
        raise PcgenError(f"{output} names one format, and --format another. Drop --format.")
    known = io.MESH_OUTPUTS if mesh else tuple(dict.fromkeys(io.POINT_OUTPUTS + io.MESH_OUTPUTS))
    if suffix.lower() not in known:
        raise PcgenError(
            f"{'A mesh' if mesh else 'A result'} cannot be saved as {suffix}. "
            f"Use one of {' '.join(known)}, or end a folder's name in a slash."
        )
    if not is_file and path.is_file():
        raise PcgenError(f"{output} is a file, not a folder. Choose another --output.")
    if not 1 <= samples <= MAX_SAMPLES:
        raise PcgenError(f"--samples must be from 1 to {MAX_SAMPLES:,}, not {samples:,}.")
    return Destination(path, is_file, suffix, mesh or suffix.lower() not in io.POINT_OUTPUTS, samples)


def plan(
    inputs: Sequence[Path], pictures: bool, masks: Path | None, output: Destination, ledger: Ledger
) -> list[Job]:
    names: dict[Path, Path] = {}  # Each file's place below the output
    for given in inputs:
        top = Path(given.resolve().name if len(inputs) > 1 else "")
        found = _find(given, pictures, ledger) if given.is_dir() else [given]
        names |= {path: top / path.relative_to(given) if path != given else Path(path.name) for path in found}
    mask_of = _pair_masks(names, masks) if masks else {}
    are_masks = {mask.resolve() for mask in mask_of.values()}
    names = {path: name for path, name in names.items() if path in mask_of or path.resolve() not in are_masks}
    if output.is_file and len(names) > 1:
        raise PcgenError(f"{output.path}: --output is a file for one input, or a folder for any number.")
    stems = Counter(name.with_suffix("") for name in set(names.values()))
    jobs = []
    for source, name in names.items():
        if stems[stem := name.with_suffix("")] > 1:  # As with a.png and a.jpg
            stem = name.with_name(f"{name.stem}_{name.suffix[1:]}")
        jobs.append(Job(source, mask_of.get(source), output.targets(stem)))
    _check_targets(jobs, ledger)
    return jobs


def _find(folder: Path, pictures: bool, ledger: Ledger) -> list[Path]:
    """Earlier results count as inputs only in a folder that holds nothing else."""
    suffixes = io.IMAGE_SUFFIXES if pictures else io.SHAPE_SUFFIXES
    found = [path for path in walk(folder, set(suffixes)) if not is_note(PurePosixPath(path.name))]
    if not found:
        raise PcgenError(f"{folder} holds nothing that this model reads: {' '.join(suffixes)}.")
    return [path for path in found if not ledger.holds(path)] or found


def _pair_masks(names: dict[Path, Path], masks: Path) -> dict[Path, Path]:
    """A mask lies in its folder as its picture does in the input's, perhaps with `_mask` after its name."""
    if not masks.is_dir():
        if not masks.exists():
            raise PcgenError(f"{masks}: No such file or folder. Check --mask.")
        return {source: masks for source in names if source.resolve() != masks.resolve()}
    by_name = {path.relative_to(masks).with_suffix(""): path for path in walk(masks, set(io.IMAGE_SUFFIXES))}
    paired = {}
    for source, name in names.items():
        stems = [*(name.stem + ending for ending in _MASK_ENDINGS), name.name, name.stem]
        found = (by_name[key] for stem in stems if (key := name.with_name(stem)) in by_name)
        if mask := next((each for each in found if each.resolve() != source.resolve()), None):
            paired[source] = mask
    if not paired:
        raise PcgenError(f"{masks} has no mask for these pictures. Name each mask after its picture.")
    return paired


def _check_targets(jobs: list[Job], ledger: Ledger) -> None:
    sources = {_identity(job.source) for job in jobs}
    taken: dict[str, Path] = {}
    for job in jobs:
        for target in job.targets:
            if (identity := _identity(target)) in sources:
                raise PcgenError(f"{target} is an input, and would be overwritten. Choose another --output.")
            ledger.check(target)
            if (rival := taken.setdefault(identity, job.source)).resolve() != job.source.resolve():
                raise PcgenError(f"{rival} and {job.source} would both be saved as {target}. Rename one.")


def _identity(path: Path) -> str:
    """Many file systems ignore letter case."""
    return str(path.resolve()).casefold()
