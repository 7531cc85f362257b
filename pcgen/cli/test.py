import re
import shlex
from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from pcgen.cli.process import progress_default, running_lightning
from pcgen.cli.scoring import add_scoring_options
from pcgen.report.scores import as_json, as_table
from pcgen.runs.evaluate import evaluate
from pcgen.runs.layers import parse_options


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("run", help="A run folder, meaning its best checkpoint, or a checkpoint file.")
    add_scoring_options(parser, "the run's own")
    parser.epilog = "--data.*, --task.*, --trainer.* and --wandb.* options work as for `pcgen fit`."
    for dotted in {option.partition("=")[0] for option in options if re.match(r"--\w+\.", option)}:
        parser.add_argument(dotted, help=SUPPRESS)  # So that its value is not taken for RUN.
    args = parser.parse_args(options)
    overrides = parse_options([f"--{name}={value}" for name, value in vars(args).items() if "." in name])
    with running_lightning():
        card = evaluate(
            args.run, progress_default(), *overrides, protocol=args.protocol, metrics=args.metrics
        )
    if card and args.json:
        print(as_json(card))
    elif card:
        example = min(Path(card["folder"], "inputs").iterdir())
        command = shlex.join(
            ["pcgen", "predict", args.run, str(example), "--output", f"{example.stem}_predicted.ply"]
        )
        print(f"{as_table(card)}\n\nScores and pictures: {card['folder']}\nNext: {command}")
