"""Checkpoints: Lightning's, with plain values under `pcgen` that are enough to rebuild and use the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from pcgen.errors import PcgenError, reading
from pcgen.model import Model, create_model
from pcgen.nn.pretrained import without_pretrained_weights

if TYPE_CHECKING:  # It imports Lightning, which prediction need not wait for.
    from pcgen.data.module import ShapeData

FORMAT_VERSION = 1
BEST, LAST = "best.ckpt", "last.ckpt"


def describe_run(config: dict[str, Any], data: "ShapeData") -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "config": config,
        "categories": data.categories,
        "normalisation": "unit_ball",
        "up": data.store.up,
        "points": data.points,
        "image": {"size": data.settings.image_size, "background": data.settings.background},
        "data_fingerprint": data.store.fingerprint,
        "seen_shapes": [data.store.identities[row] for row in data.rows("train") + data.rows("val")],
    }


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    about: dict[str, Any]  # From `describe_run`
    model: Model
    objective: dict[str, torch.Tensor]  # The weights of its loss terms


def load_checkpoint(run: str | Path) -> Checkpoint:
    """Load a checkpoint file, or a run folder's best one. It needs no network, and runs none of the file."""
    path = Path(run) / BEST if Path(run).is_dir() else Path(run)
    with reading(path, "checkpoint"), path.open("rb") as file:
        try:
            contents = torch.load(file, map_location="cpu", weights_only=True)
            about = contents["pcgen"]
        except Exception:  # torch's own message advises turning the safe loader off.
            raise PcgenError(
                "not a whole pcgen checkpoint. Give a run folder, or copy the file again."
            ) from None
        if about["format_version"] > FORMAT_VERSION:
            raise PcgenError("a newer pcgen wrote this checkpoint. Upgrade pcgen.")
        with without_pretrained_weights():
            model = create_model(**about["config"]["model"])
        model.load_state_dict(_part(contents["state_dict"], "model."))
    return Checkpoint(path, about, model.eval(), _part(contents["state_dict"], "objective."))


def _part(state: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
