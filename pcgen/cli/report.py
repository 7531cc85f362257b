from argparse import ArgumentParser
from pathlib import Path

from pcgen.cli.compare import add_run_options
from pcgen.cli.process import running_lightning
from pcgen.runs.report import report


def run(parser: ArgumentParser, options: list[str]) -> None:
    add_run_options(parser)
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        help="FILE.html for a page that works offline; FILE.png or FILE.pdf for a figure of shapes by runs.",
    )
    args = parser.parse_args(options)
    with running_lightning():
        written = report(*args.runs, output=args.output, protocol=args.protocol)
    print(written)
