import shlex
from argparse import ArgumentParser

from pcgen.data.geometry import Y_UP
from pcgen.data.prepare import IMAGE_SIZE, prepare
from pcgen.report.data_summary import describe, save_sheet


def run(parser: ArgumentParser, options: list[str]) -> None:
    add = parser.add_argument
    add("source", help="A folder or archive of a benchmark or of your own shapes, or procedural:N.")
    add("store", help="The HDF5 file to write.")
    add("--categories", default="all", help="Names or synset ids, joined by commas (default: all).")
    add("--image_size", type=int, default=IMAGE_SIZE, help="0 stores no pictures (default: %(default)s).")
    add("--surface_points", type=int, help="Per shape (default: 8192 of a mesh, up to 16384 of a cloud).")
    add(
        "--scans",
        type=int,
        default=0,
        help="Virtual depth scans of each shape that has no scans (default: 0).",
    )
    add("--up", choices=Y_UP, help="The source's up axis (default: that of its layout or format).")
    add("--layout", help="The layout's name, if the source could be read as several.")
    add("--meshes", action="store_true", help="Keep the meshes too, so that data.stretch can draw them anew.")
    store = prepare(**vars(parser.parse_args(options)))
    print(describe(store))
    print(f"\nThe shapes in {save_sheet(store)} should stand upright. If not, prepare again with --up.")
    print(f"Next: pcgen fit --config FILE --data.root {shlex.quote(str(store.path))}")
