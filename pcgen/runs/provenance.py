"""What a run was made with."""

import json
import platform
import subprocess
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from lightning import Trainer

_LIBRARIES = ("pcgen", "torch", "lightning", "torchmetrics", "numpy", "numba", "pykeops", "timm", "trimesh")


def describe_start(trainer: Trainer, step: int, about: dict[str, Any]) -> dict[str, Any]:
    """One start or resumption of the run that `about` describes."""
    names = (*_LIBRARIES, *about["plugins"].values())
    installed = {name: each for name in names for each in list(distributions(name=name))[:1]}
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "step": step,
        "device": trainer.strategy.root_device.type,
        "processes": trainer.world_size,
        "data_fingerprint": about["data_fingerprint"],
        "config": about["config"],
        "versions": {"python": platform.python_version()}
        | {name: each.version for name, each in installed.items()},
        "git": {
            "working_folder": _commit(Path.cwd()),
            "pcgen": _own_commit(installed["pcgen"].read_text("direct_url.json")),
        },
    }


def _own_commit(origin: str | None) -> str | None:
    """Of pcgen's checkout, or the one that pip installed it from."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        return _commit(root)
    return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")


def _commit(folder: Path) -> str | None:
    """With `-dirty` after it if tracked files differ from it."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        status = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=10).stdout
    except (OSError, subprocess.SubprocessError):  # No git, or no repository
        return None
    lines = status.splitlines()
    commit = next(line.split()[-1].decode() for line in lines if line.startswith(b"# branch.oid"))
    return commit + "-dirty" * any(not line.startswith(b"#") for line in lines)
