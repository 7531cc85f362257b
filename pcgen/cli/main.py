"""`pcgen`: picks a command, and turns bad input into a short message. Only that command is imported."""

import argparse
import atexit
import gc
import importlib
import logging
import sys
from collections.abc import Sequence
from importlib.metadata import version

from pcgen.errors import PcgenError, unknown
from pcgen.local_plugins import use_plugin

COMMANDS = {
    "fit": "Train a model from a config.",
    "test": "Score a run on its test split.",
    "grid": "Train and test every combination of some options and seeds.",
    "compare": "Compare runs in a table.",
    "report": "Compare runs on a page with tables, curves and clouds.",
    "predict": "Turn pictures or clouds into clouds or meshes with a trained model.",
    "export": "Write a trained model as an ONNX file.",
    "score": "Score one cloud, or a folder of them, against another.",
    "prepare": "Sample and render a data set into a store.",
    "models": "List the installed models.",
    "new-plugin": "Write a package with a working model, to make your own from.",
    "doctor": "Try each back end, and say which is in use and why.",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is ours.
        _collect_less()
    name, *options = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: pcgen (--version | COMMAND [--help] ...)\n\nGenerate 3D point clouds.\n")
        print("\n".join(f"  {command:12}{purpose}" for command, purpose in COMMANDS.items()))
        print("\nWith any command, --plugin FILE.py adds that file's models, encoders and loss terms.")
        return 0
    if name == "--version":
        print(f"pcgen {version('pcgen')}")
        return 0
    log, handler = logging.getLogger("pcgen"), logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        parser = argparse.ArgumentParser(f"pcgen {name}", description=COMMANDS[name], allow_abbrev=False)
        importlib.import_module(f"pcgen.cli.{name.replace('-', '_')}").run(parser, _use_plugins(options))
    except (PcgenError, OSError) as error:
        print(f"pcgen: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.handlers, log.propagate = [], True
    return 0


def _collect_less() -> None:
    """Importing torch and timm makes a million objects that all stay alive.

    Python would search the lot for garbage again and again as they come, and at exit, which takes seconds.
    Young objects, among which are a step's tensors, are collected as often as ever.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)


def _use_plugins(options: list[str]) -> list[str]:
    """The options that are left."""
    parser = argparse.ArgumentParser("pcgen", add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", action="append", default=[])
    args, rest = parser.parse_known_args(options)
    for path in args.plugin:
        use_plugin(path)
    return rest
