"""Plugins that are not packaged yet: the Python files that `--plugin` or `$PCGEN_PLUGINS` name."""

import importlib.util
import logging
import os
import sys
from functools import cache
from pathlib import Path

from pcgen.errors import PcgenError, first_line
from pcgen.files import digest

log = logging.getLogger(__name__)

# Being in the environment, the choice reaches DDP's other processes. No config or checkpoint can make it.
VARIABLE = "PCGEN_PLUGINS"


def use_plugin(path: str | Path) -> None:
    """Run a Python file, and register its models, encoders and loss terms under their lower-case names."""
    path = Path(path).resolve()
    _classes_in(path)
    os.environ[VARIABLE] = os.pathsep.join(map(str, dict.fromkeys([*_paths(), path])))


def local_classes(base: str) -> list[tuple[Path, type]]:
    """The classes that derive from the one with the full name `base`, each with its file."""
    found = []
    for path in _paths():
        try:
            found += [(path, each) for each in _classes_in(path) if base in map(_full_name, each.__mro__)]
        except PcgenError as error:
            warn_once(str(error))
    return found


@cache
def warn_once(message: str) -> None:
    log.warning("%s", message)


def _paths() -> list[Path]:
    return [Path(each).resolve() for each in os.environ.get(VARIABLE, "").split(os.pathsep) if each]


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _classes_in(path: Path) -> list[type]:
    name = f"pcgen_local_{digest(str(path))}"  # Under its own name, it might hide another module.
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if not (spec and spec.loader and path.is_file()):
            raise PcgenError(f"The plugin {path} is not a Python file. Check the path.")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            raise PcgenError(
                f"The plugin {path} failed to import ({type(error).__name__}: {first_line(error)}). "
                "Run it with python to see where."
            ) from error
    classes = (each for each in vars(sys.modules[name]).values() if isinstance(each, type))
    return [each for each in dict.fromkeys(classes) if each.__module__ == name and each.__name__[0] != "_"]
