import shlex
from argparse import ArgumentParser
from collections import Counter

from tabulate import tabulate

from pcgen.data.prepare import IMAGE_SIZE, SURFACE_POINTS, prepare

_SPLITS = ("train", "val", "test")


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("source", help="A folder or archive of ModelNet or ShapeNetCore, or procedural:N.")
    parser.add_argument("store", help="The HDF5 file to write.")
    parser.add_argument(
        "--categories", default="all", help="Names or synset ids, joined by commas (default: all)."
    )
    parser.add_argument(
        "--image_size", type=int, default=IMAGE_SIZE, help="0 renders none (default: %(default)s)."
    )
    parser.add_argument(
        "--surface_points", type=int, default=SURFACE_POINTS, help="Per shape (default: %(default)s)."
    )
    store = prepare(**vars(parser.parse_args(options)))
    counts = Counter(zip(store.categories, store.splits, strict=True))
    rows = [[name, *(counts[name, split] for split in _SPLITS)] for name in sorted(set(store.categories))]
    print(tabulate(rows, ["", *_SPLITS], disable_numparse=[0]))
    print(f"\n{len(store):,} shapes stored, {len(store.skipped):,} skipped.")
    print(f"Next: pcgen fit --config FILE --data.root {shlex.quote(str(store.path))}")
