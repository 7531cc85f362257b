"""What a figure was measured on."""

import platform
import re
import subprocess
from datetime import date
from importlib.metadata import distributions
from pathlib import Path

import torch

ROOT = Path(__file__).parent.parent
_LIBRARIES = (
    "torch",
    "numba",
    "pykeops",
    "timm",
    "scipy",
    "pykdtree",
    "fpsample",
    "POT",
    "geomloss",
    "embreex",
)


def hardware(device: str = "cpu") -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.machine()
    cpu = f"{processor} ({torch.backends.cpu.get_cpu_capability()}), threads: {torch.get_num_threads()}"
    return cpu if device == "cpu" else f"{torch.cuda.get_device_name()} with {cpu}"


def conditions(device: str) -> str:
    """The date, the commit, the hardware and the libraries' versions."""
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    commit = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip() or "unknown"
    versions = [
        f"{name} {each.version}" for name in _LIBRARIES for each in list(distributions(name=name))[:1]
    ]
    return (
        f"Measured on {date.today()} at commit `{commit}`. {hardware(device)}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )
