import re
import shlex
from argparse import ArgumentParser
from pathlib import Path

from pcgen.errors import PcgenError, some_of
from pcgen.runs.grid import run_grid
from pcgen.runs.grid_plan import SEED, plan


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.epilog = (
        "--config FILE and --SECTION.OPTION VALUE work as for `pcgen fit`, and apply to every run."
    )
    parser.add_argument("--output", type=Path, required=True, help="The folder that holds the runs.")
    parser.add_argument(
        "--vary",
        nargs="+",
        action="append",
        default=[],
        metavar=("OPTION", "VALUE"),
        help="An option, or `config`, and its values, as in --vary optimizer.lr 1e-3 1e-4. Can be repeated.",
    )
    parser.add_argument("--seeds", nargs="+", type=int, help="By default, the config's own.")
    parser.add_argument("--per_category", action="store_true", help="A run for each of the config's classes.")
    parser.add_argument("--part", default="1/1", metavar="I/N", help="Do only the Ith of N shares, from 1.")
    args, shared = parser.parse_known_args(options)
    part, parts = _part(args.part)
    varied = args.vary + ([[SEED, *map(str, args.seeds)]] if args.seeds else [])
    axes = {option: values for option, *values in varied}
    if len(axes) < len(varied) or not all(axes.values()):
        raise PcgenError("Give each --vary another option, then its values: --vary optimizer.lr 1e-3 1e-4.")
    cells = plan(shared, axes, args.per_category)
    failed = run_grid(cells[part - 1 :: parts], args.output)
    if folders := [str(args.output / cell.name) for cell in cells if cell.name not in failed]:
        when = "Next" if parts == 1 else "Once every part is done"
        print(f"{when}: {shlex.join(['pcgen', 'compare', *folders])}")
    if failed:
        raise PcgenError(
            f"Failed ({len(failed)}): {some_of(failed)}. The same command tries only these again."
        )


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise PcgenError(f"--part {text}: give I/N with I from 1 to N, as in --part 2/4.")
    return int(match[1]), int(match[2])
