import inspect
import json
from argparse import ArgumentParser
from typing import Any

from tabulate import tabulate

from pcgen.errors import PcgenError
from pcgen.model import Model
from pcgen.registry import MODELS

_EXTRAS = {"label": "label (the true class)", "support": "support (example shapes)"}


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("name", nargs="?", help="Describe this model and its arguments.")
    parser.add_argument("--json", action="store_true", help="Print a list of objects, and nothing else.")
    args = parser.parse_args(options)
    model = MODELS.load(args.name) if args.name else None
    rows = [_describe(name) for name in ([args.name] if model else MODELS.names())]
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    print(tabulate(rows, "keys"))
    if model:
        print(f"\n{inspect.getdoc(model)}\n\nDefaults:")
        for parameter in inspect.signature(model).parameters.values():
            default = "required" if parameter.default is parameter.empty else parameter.default
            print(f"    {parameter.name}: {default}")


def _describe(name: str) -> dict[str, Any]:
    row = {"name": name, "inputs": "", "paper": "", "package": MODELS.package(name)}
    try:
        model = MODELS.load(name)
    except PcgenError as error:  # A broken plugin is shown beside the working ones.
        return row | {"error": str(error)}
    return row | {"inputs": _inputs(model), "paper": model.paper}


def _inputs(model: type[Model]) -> str:
    """From what the class declares, since building every model would take seconds."""
    sources = [read for read in model.reads if read in ("image", "points")]
    if not sources and "encoder" in inspect.signature(model).parameters:
        sources = ["image" if "support" in model.reads else "image or points"]  # Only pictures get a support.
    return ", ".join(sources + [_EXTRAS[read] for read in model.reads if read in _EXTRAS])
