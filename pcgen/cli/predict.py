from argparse import ArgumentParser
from pathlib import Path

from pcgen.errors import PcgenError
from pcgen.io.points import made_by_pcgen, write_ply
from pcgen.runs.predict import load


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("run", help="A run folder, meaning its best checkpoint, or a checkpoint file.")
    parser.add_argument(
        "inputs", nargs="+", type=Path, help="Pictures, or clouds and meshes, as the model reads."
    )
    parser.add_argument(
        "--output", required=True, type=Path, help="A .ply file, or a folder to put one per input in."
    )
    parser.add_argument("--category", help="The inputs' class, for a model that reads it.")
    args = parser.parse_args(options)
    targets = _targets(args.inputs, args.output)
    predictor = load(args.run)
    for target, source in targets.items():
        write_ply(target, predictor.predict(source, args.category))
        print(target)


def _targets(inputs: list[Path], output: Path) -> dict[Path, Path]:
    """The input for each file to write. Only the results of earlier commands may be replaced."""
    is_file = output.suffix[1:].isalpha() and not output.is_dir()
    if is_file and (output.suffix.lower() != ".ply" or len(inputs) > 1):
        raise PcgenError(f"{output}: --output is a .ply file for one input, or a folder for any number.")
    sources = {path.resolve() for path in inputs}
    targets: dict[Path, Path] = {}
    for source in inputs:
        target = output if is_file else output / f"{source.stem}.ply"
        if target.resolve() in sources:
            raise PcgenError(f"{target} is an input, and would be overwritten. Choose another --output.")
        if target.exists() and target.stat().st_size and not made_by_pcgen(target):
            raise PcgenError(f"{target} is not pcgen's, and would be overwritten. Choose another --output.")
        if targets.setdefault(target, source) != source:
            raise PcgenError(f"{targets[target]} and {source} would both be saved as {target}. Rename one.")
    return targets
