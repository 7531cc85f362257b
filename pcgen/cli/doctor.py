import platform
import textwrap
import warnings
from argparse import ArgumentParser
from importlib.metadata import version

import torch

from pcgen.errors import PcgenError
from pcgen.ops.health import Trial, devices, try_backends


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.parse_args(options)
    print(f"pcgen {version('pcgen')}, Python {platform.python_version()}, torch {torch.__version__}")
    broken = []
    for device in devices():
        print(f"\n{device}", *([torch.cuda.get_device_name(device)] if device.type == "cuda" else []))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(KeOps|Triton) does not work")  # Its line here says the same.
            for trial in try_backends(device):
                print(_describe(trial), flush=True)
                broken += [f"{trial.backend} on {device}"] if trial.problem and trial.used_because else []
    if not torch.cuda.device_count():
        print(f"\nNo CUDA device: {_why_no_cuda()}")
    if broken:
        raise PcgenError(f"In use, but not working: {', '.join(broken)}.")


def _describe(trial: Trial) -> str:
    use = f"in use: {trial.used_because}" if trial.used_because else "not in use"
    line = f"  {trial.backend:7}{'FAILS' if trial.problem else 'works':7}{use}"
    return f"{line}\n{textwrap.indent(trial.problem, ' ' * 9)}" if trial.problem else line


def _why_no_cuda() -> str:
    if not torch.version.cuda:
        return "this torch is built without CUDA. For an NVIDIA GPU, install one of its CUDA builds."
    return (
        "if there is one, check CUDA_VISIBLE_DEVICES, "
        f"and that nvidia-smi shows a driver for CUDA {torch.version.cuda.partition('.')[0]} or later."
    )
