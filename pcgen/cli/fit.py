import shlex
from argparse import ArgumentParser
from pathlib import Path

from pcgen.cli.process import progress_default, running_lightning
from pcgen.runs.config import as_yaml, build_parser, merge, resolve
from pcgen.runs.fit import fit
from pcgen.runs.layers import parse_options
from pcgen.runs.resuming import read_last

_HELP = ("-h", "--help")


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.usage = "pcgen fit (--config FILE | --resume RUN) [--SECTION.OPTION VALUE] ... (later ones win)"
    parser.add_argument("--run_dir", help="The run's folder; by default a new one under runs/.")
    parser.add_argument("--resume", metavar="RUN", help="Continue a run. Other options win over its own.")
    parser.add_argument(
        "--init_from", metavar="RUN", help="Start a new run from the weights of RUN that fit."
    )
    parser.add_argument("--print_config", action="store_true", help="Print the resolved config and stop.")
    args, rest = parser.parse_known_args([option for option in options if option not in _HELP])
    layers = parse_options(rest)
    wants_help = set(options) & set(_HELP)
    if args.resume and (wants_help or args.print_config):
        layers.insert(0, read_last(Path(args.resume))["pcgen"]["config"])
    if wants_help:
        print(parser.format_help(), build_parser(merge(layers)).format_help().partition("\n\n")[2], sep="\n")
        return
    if args.print_config:
        print(as_yaml(resolve(layers)), end="")
        return
    with running_lightning():
        folder = fit(
            progress_default(), *layers, run_dir=args.run_dir, resume=args.resume, init_from=args.init_from
        )
    if folder:
        print(f"Run folder: {folder}\nNext: pcgen test {shlex.quote(str(folder))}")
