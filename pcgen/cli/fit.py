import shlex
from argparse import ArgumentParser

from pcgen.cli.process import progress_default, running_lightning
from pcgen.runs.config import as_yaml, build_parser, merge, resolve
from pcgen.runs.fit import fit
from pcgen.runs.layers import parse_options

_HELP = ("-h", "--help")


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.usage = "pcgen fit --config FILE [--config FILE] [--SECTION.OPTION VALUE] ... (later ones win)"
    parser.add_argument("--run_dir", help="The run's folder; by default a new one under runs/.")
    parser.add_argument("--print_config", action="store_true", help="Print the resolved config and stop.")
    args, rest = parser.parse_known_args([option for option in options if option not in _HELP])
    layers = parse_options(rest)
    if set(options) & set(_HELP):
        print(parser.format_help(), build_parser(merge(layers)).format_help().partition("\n\n")[2], sep="\n")
        return
    if args.print_config:
        print(as_yaml(resolve(layers)), end="")
        return
    with running_lightning():
        folder = fit(progress_default(), *layers, run_dir=args.run_dir)
    if folder:
        print(f"Run folder: {folder}\nNext: pcgen test {shlex.quote(str(folder))}")
