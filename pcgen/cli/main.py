"""`pcgen`: picks a command, and turns bad input into a short message. Only that command is imported."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from pcgen.errors import PcgenError, unknown

COMMANDS = {
    "fit": "Train a model from a config.",
    "test": "Score a run on its test split.",
    "predict": "Turn pictures or clouds into PLY files with a trained model.",
    "score": "Score one cloud, or a folder of them, against another.",
    "prepare": "Sample and render a data set of meshes into a store.",
    "models": "List the installed models.",
}


def main(argv: Sequence[str] | None = None) -> int:
    name, *options = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: pcgen COMMAND [--help] ...\n\nGenerate 3D point clouds.\n")
        print("\n".join(f"  {command:9}{purpose}" for command, purpose in COMMANDS.items()))
        return 0
    log, handler = logging.getLogger("pcgen"), logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        parser = argparse.ArgumentParser(f"pcgen {name}", description=COMMANDS[name], allow_abbrev=False)
        importlib.import_module(f"pcgen.cli.{name}").run(parser, options)
    except (PcgenError, OSError) as error:
        print(f"pcgen: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.handlers, log.propagate = [], True
    return 0
