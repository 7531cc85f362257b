"""Times pcgen beside its peers, prints each ratio, and writes the page."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from .machine import ROOT, conditions
from .page import update_page
from .parts import PARTS

_PAGES = {"cpu": ROOT / "docs/speed.md", "cuda": ROOT / "docs/speed_gpu.md"}


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="*", metavar="PART", help=f"Of {', '.join(PARTS['cpu'])}.")
    parser.add_argument("--meshes", type=Path, help="A folder of OFF files, in place of generated shapes.")
    parser.add_argument("--device", choices=PARTS, default="cpu")
    parser.add_argument("--out", type=Path, help="The page to write, if not the one under docs/.")
    parser.add_argument("--toy", action="store_true", help="The smallest sizes, to see that all of it runs.")
    options = parser.parse_args(arguments)
    parts = PARTS[options.device]
    if unknown := set(options.only or ()) - set(parts):
        parser.error(f"There is no part {min(unknown)}. Choose from {', '.join(parts)}.")
    if options.meshes and not any(options.meshes.rglob("*.off")):
        parser.error(f"{options.meshes} holds no OFF files. Give ModelNet10's folder, or none.")
    if options.toy and not options.out:
        parser.error("--toy needs --out, as its figures mean nothing.")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("There is no CUDA device. `pcgen doctor` says why.")
    return options


def run_part(name: str, options: argparse.Namespace, cache: str) -> tuple[str, list[str]] | None:
    """In a process of its own, so that no part inherits another's memory or threads. None if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        result, scratch = Path(folder, "result.json"), Path(folder, "scratch")
        scratch.mkdir()
        setup = [
            scratch,
            options.device,
            options.meshes.resolve() if options.meshes else "",
            "toy" * options.toy,
        ]
        command = [sys.executable, "-m", "benchmarks.part", name, result, *setup]
        status = subprocess.run(command, cwd=ROOT, env=os.environ | {"PCGEN_CACHE": cache}).returncode
        return None if status else json.loads(result.read_text())


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    parts, page = PARTS[options.device], options.out or _PAGES[options.device]
    shapes = f"from {options.meshes.resolve().name}" if options.meshes else "generated"
    footing = f"{conditions(options.device)} Shapes are {shapes}."
    print(footing, flush=True)
    missed, failed = [], []
    with tempfile.TemporaryDirectory() as cache:
        for name in options.only or parts:
            start = time.perf_counter()
            if not (result := run_part(name, options, cache)):
                failed.append(name)
                continue
            took = f"Part `{name}` took {time.perf_counter() - start:.0f} s."
            print(f"\n{took}", flush=True)
            update_page(page, options.device, parts, name, f"{result[0]}\n\n<sub>{took} {footing}</sub>")
            missed += result[1]
    print(f"\nRows that miss a target: {len(missed)}", *missed, sep="\n  ")
    if failed:
        sys.exit(f"Failed, and left as they were in {page}: {', '.join(failed)}")
    print(page)


if __name__ == "__main__":
    main()
