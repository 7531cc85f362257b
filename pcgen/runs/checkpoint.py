"""Checkpoints: tensors, and plain values under `pcgen` that are enough to rebuild and use the model."""

import pickle
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from pcgen.errors import PcgenError, first_line, reading
from pcgen.files import digest
from pcgen.model import Model, create_model
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.registry import ENCODERS, LOSSES, MODELS, Registry
from pcgen.runs.allowance import Allowance
from pcgen.runs.finding import find_checkpoint

if TYPE_CHECKING:  # It imports Lightning, which prediction need not wait for.
    from pcgen.data.module import ShapeData

FORMAT_VERSION = 2
MAX_POINTS, MAX_IMAGE_SIZE = 2**20, 4096
Contents = dict[str, Any]


def describe_run(config: dict[str, Any], data: "ShapeData") -> dict[str, Any]:
    store = data.store
    shapes = [
        [(store.identities[row], store.categories[row]) for row in data.rows(split)]
        for split in ("train", "val")
    ]
    return {
        "format_version": FORMAT_VERSION,
        "config": config,
        "plugins": {
            f"{registry.kind} {name}": registry.package(name)
            for registry, name in _named(config)
            if name in registry.names()
        },
        "categories": data.categories,
        "normalisation": "unit_ball",
        "up": store.up,
        "points": data.points,
        "image": asdict(data.training_set().learnt_framing()),
        "data_fingerprint": store.fingerprint,
        "shapes": digest(data.categories, shapes),  # The same however the shapes were sampled
        "seen_categories": list(data.categories),
        "seen_shapes": [identity for split in shapes for identity, _ in split],
    }


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    about: dict[str, Any]  # From `describe_run`
    model: Model
    objective: dict[str, torch.Tensor]  # The weights of its loss terms


def read_checkpoint(path: Path) -> Contents:
    """It runs none of the file. The tensors are views of the file, and are read when they are used."""
    with reading(path, "checkpoint"):
        path.open("rb").close()
        try:
            contents = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            version = contents["pcgen"]["format_version"]
        except pickle.UnpicklingError:  # torch's own message advises turning the safe loader off.
            raise PcgenError(
                "it holds pickled objects, which could run code, so it was not loaded. "
                "pcgen writes only tensors and plain values."
            ) from None
        except Exception:
            raise PcgenError(
                "not a whole pcgen checkpoint: it is truncated, or another kind of file. "
                "Give a run folder, or copy the file again."
            ) from None
        if version > FORMAT_VERSION:
            raise PcgenError(f"a newer pcgen wrote this checkpoint, in format {version}. Upgrade pcgen.")
        if version < FORMAT_VERSION:
            raise PcgenError(
                f"an older pcgen wrote this checkpoint, in format {version}, whose weights are laid out "
                "differently. Use that version, or train again."
            )
        return contents


def load_checkpoint(run: str | Path) -> Checkpoint:
    """Build the model of a checkpoint file, or of a run folder's best one. It needs no network."""
    path = find_checkpoint(run)
    contents = read_checkpoint(path)
    with reading(path, "checkpoint"):
        about, weights = contents["pcgen"], contents["state_dict"]
        require_plugins(about, MODELS, ENCODERS)
        if not (0 < about["points"] <= MAX_POINTS and 0 < about["image"]["size"] <= MAX_IMAGE_SIZE):
            raise PcgenError(
                f"its sizes are not within 1 to {MAX_POINTS:,} points and {MAX_IMAGE_SIZE:,} pixels a side."
            )
        with without_pretrained_weights(), Allowance(path.stat().st_size):
            model = create_model(**about["config"]["model"])
        try:
            model.load_state_dict(_part(weights, "model."))
        except RuntimeError as error:
            detail = first_line(ValueError(str(error).partition("\n")[2]))
            raise PcgenError(
                f"its weights do not fit the model that it names ({detail}). "
                "Use the versions in its run's run.json."
            ) from None
    return Checkpoint(path, about, model.eval(), _part(weights, "objective."))


def require_plugins(about: dict[str, Any], *registries: Registry) -> None:
    for registry, name in _named(about["config"]):
        package = about["plugins"].get(f"{registry.kind} {name}")
        is_timm = registry is ENCODERS and not package
        if registry in registries and not is_timm and name not in registry.names():
            raise PcgenError(
                f"it was made with the {registry.kind} '{name}', whose plugin is not installed. "
                f"{_how_to_get(package)}"
            )


def _how_to_get(source: str | None) -> str:
    if source and source.endswith(".py"):
        return f"It was the file {source}: pass that, or your copy of it, with --plugin."
    return f"Install {f'the package {source}' if source else 'it'}."


def _named(config: dict[str, Any]) -> Iterator[tuple[Registry, str]]:
    yield MODELS, config["model"]["name"]
    for value in config["model"].values():
        if isinstance(value, dict) and "name" in value:
            yield ENCODERS, value["name"]
    for name in config["task"].get("loss") or ():
        yield LOSSES, name


def _part(state: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
