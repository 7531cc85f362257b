from argparse import ArgumentParser

from pcgen.cli.scoring import add_scoring_options
from pcgen.report.scores import as_json, as_table
from pcgen.runs.score import score


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("output", help="A generated cloud or mesh, or a folder of them.")
    parser.add_argument("truth", help="Its truth, or a folder with the same names.")
    add_scoring_options(parser, "as_given: all points, in the files' own units")
    parser.add_argument("--normalised", action="store_true", help="The output is in its truth's unit ball.")
    args = parser.parse_args(options)
    card = score(args.output, args.truth, args.protocol or "as_given", args.metrics, args.normalised)
    print(as_json(card) if args.json else as_table(card))
