import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path

from pcgen.cli.process import running_lightning
from pcgen.errors import PcgenError
from pcgen.files import write_text
from pcgen.report.tables import SUFFIXES, as_text
from pcgen.runs.compare import compare
from pcgen.runs.ledger import one_result


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", help="Run folders, checkpoints, or folders of single tests.")
    parser.add_argument(
        "--protocol", help="Use the tests under this protocol, and run those that are missing."
    )


def run(parser: ArgumentParser, options: list[str]) -> None:
    add_run_options(parser)
    parser.add_argument("--format", choices=SUFFIXES.values(), help="By default, what --output's name says.")
    parser.add_argument("--output", type=Path, help=f"A file to write: {' '.join(SUFFIXES)}.")
    args = parser.parse_args(options)
    style = args.format or ("terminal" if sys.stdout.isatty() else "text")
    if args.output and not (style := args.format or SUFFIXES.get(args.output.suffix.lower())):
        raise PcgenError(f"{args.output}: end the name in one of {' '.join(SUFFIXES)}, or pass --format.")
    with one_result(args.output) if args.output else nullcontext():
        text = as_text(compare(*args.runs, protocol=args.protocol, testing=running_lightning), style)
        if args.output:
            write_text(args.output, text)
    print(f"{args.output}\n" if args.output else text, end="")
