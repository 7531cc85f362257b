import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from pcgen import io
from pcgen.data.geometry import Y_UP
from pcgen.errors import PcgenError
from pcgen.runs.jobs import MAX_SAMPLES, Destination, Job, destination, plan
from pcgen.runs.ledger import Ledger
from pcgen.runs.memory import keep_freed_memory
from pcgen.runs.predict import MAX_POINTS, Predictor, load
from pcgen.runs.queries import Query, up_axis

_BATCH, _BATCH_POINTS = 16, 2**15  # At most so many inputs at once, and so many points for all of them


def run(parser: ArgumentParser, options: list[str]) -> None:
    args = _parse(parser, options)
    output, ledger = destination(args.output, args.format, args.mesh, args.samples), Ledger()
    if output.mesh and (args.samples > 1 or args.seed or not args.inputs):
        raise PcgenError("There is one mesh for each input. Give an input, and no --samples or --seed.")
    _say_each_warning_once()
    keep_freed_memory()
    predictor = load(args.run, args.device)
    if not args.inputs:
        return _sample(predictor, args, output, ledger)
    predictor.check_mask(args.mask)
    jobs = plan(args.inputs, "image" in predictor.reads, args.mask, output, ledger)
    failed: list[Job] = []
    with predictor.answering(
        args.category, args.support, args.points, args.seed, mesh=output.mesh, up=args.up
    ) as answer:
        for batch in _batches(predictor, jobs, args, output, failed):
            # The last goes first, so that a model which gives only one is refused before it has written any.
            for number in reversed(range(args.samples)):
                shapes = answer([query for _, query in batch], number)
                for (job, _), shape in zip(batch, shapes, strict=True):
                    _save(job.targets[number], shape, ledger)
    if failed:
        raise PcgenError(f"{len(failed):,} of {len(jobs):,} inputs could not be used.")


def _parse(parser: ArgumentParser, options: list[str]) -> Namespace:
    formats = list(dict.fromkeys(suffix[1:] for suffix in io.POINT_OUTPUTS + io.MESH_OUTPUTS))
    add = parser.add_argument
    add("run", help="A run folder, meaning its best checkpoint, or a checkpoint file.")
    add(
        "inputs", nargs="*", type=Path, help="Files or folders. With none, a generative model invents shapes."
    )
    add("--output", required=True, help="A file, whose extension sets the format, or a folder.")
    add("--format", choices=formats, help="Of the files in an output folder (default: ply).")
    add("--points", type=int, help=f"Points to make, up to {MAX_POINTS:,} (default: as in a test).")
    add("--samples", type=int, default=1, help=f"Shapes to make for each input, up to {MAX_SAMPLES:,}.")
    add("--seed", type=int, default=0, help="Picks other samples.")
    add("--mesh", action="store_true", help="Write triangles, from a model that folds surfaces.")
    add(
        "--mask", type=Path, help="A picture that marks the object, or a folder of them, named as the inputs."
    )
    add("--category", help="The inputs' class, for a model that reads it.")
    add("--support", metavar="FOLDER", help="A few shapes of the inputs' class, for a few-shot model.")
    add("--up", choices=list(Y_UP), help="The up axis of your files (default: the training data's).")
    add("--device", help="Such as cpu or cuda:1 (default: the GPU, if there is one).")
    return parser.parse_intermixed_args(options)


def _batches(
    predictor: Predictor, jobs: list[Job], args: Namespace, output: Destination, failed: list[Job]
) -> Iterator[list[tuple[Job, Query]]]:
    size = min(max(_BATCH_POINTS // predictor.point_count(args.points), 1), _BATCH)
    # A picture has no axes of its own, so its result takes those of the format.
    up = up_axis(predictor.about, args.up, output.suffix) if "image" in predictor.reads else args.up
    batch = []
    for job in tqdm(jobs, "Predicting", unit="file", disable=None, leave=False):
        try:
            batch.append((job, predictor.read(job.source, job.mask, up)))
        except PcgenError as error:
            if len(jobs) == 1:
                raise
            tqdm.write(f"pcgen: {error}", sys.stderr)
            failed.append(job)
        if batch and (len(batch) == size or job is jobs[-1]):
            yield batch
            batch = []


def _sample(predictor: Predictor, args: Namespace, output: Destination, ledger: Ledger) -> None:
    if args.mask or args.category or args.support:
        raise PcgenError("--mask, --category and --support tell of an input. Give one.")
    targets = output.targets(Path("sample"))
    for target in targets:
        ledger.check(target)
    for number, target in enumerate(tqdm(targets, "Sampling", unit="shape", disable=None, leave=False)):
        cloud = predictor.sample(points=args.points, seed=args.seed, up=args.up, number=number)
        _save(target, io.Mesh(cloud), ledger)


def _save(target: Path, shape: io.Mesh, ledger: Ledger) -> None:
    if len(shape.faces):
        io.write_mesh(target, *shape)
    else:
        io.write_points(target, shape.vertices)
    ledger.add(target)
    tqdm.write(str(target))


def _say_each_warning_once() -> None:
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        before = len(said)
        said.add(record.getMessage())
        return len(said) > before

    for handler in logging.getLogger("pcgen").handlers:
        handler.addFilter(is_new)
