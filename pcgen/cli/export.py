from argparse import ArgumentParser

from pcgen.runs.export import export


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("run", help="A run folder, meaning its best checkpoint, or a checkpoint file.")
    parser.add_argument("--output", required=True, help="The .onnx file to write.")
    parser.add_argument("--points", type=int, help="Points that the graph makes (default: as in a test).")
    args = parser.parse_args(options)
    difference = export(args.run, args.output, args.points)
    print(f"{args.output}: onnxruntime agrees with torch to {difference:.1g}.")
