"""Names to classes, through entry points and local files. Only the entry that is asked for is imported."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from pcgen.errors import PcgenError, first_line, unknown
from pcgen.local_plugins import local_classes, warn_once


class _Entry(NamedTuple):
    name: str
    source: str  # A package's name, or a local file's path
    load: Callable[[], Any]
    is_local: bool = False


@dataclass(frozen=True)
class Registry:
    kind: str
    group: str
    base: str = ""  # The full name of the class from which a local file's entries derive

    def names(self) -> list[str]:
        return sorted({entry.name for entry in self._entries()})

    def package(self, name: str) -> str:
        """The installed package, or the local file, that provides `name`."""
        return " and ".join(entry.source for entry in self._claims(name))

    def load(self, name: str) -> Any:
        entry, *rivals = self._claims(name)
        if rivals:
            raise PcgenError(f"{self.package(name)} both register the {self.kind} '{name}'. Rename one.")
        try:
            return entry.load()
        except Exception as error:
            raise PcgenError(
                f"The {self.kind} '{name}' failed to import ({first_line(error)}). "
                f"Repair or reinstall the package {entry.source}."
            ) from error

    def _claims(self, name: str) -> list[_Entry]:
        """Installing a package never changes what a name of pcgen's own means."""
        claims = [entry for entry in self._entries() if entry.name == name]
        if not claims:
            raise unknown(self.kind, name, self.names())
        if all(entry.source != "pcgen" for entry in claims):
            return claims
        kept = [entry for entry in claims if entry.source == "pcgen" or entry.is_local]
        for entry in (entry for entry in claims if entry not in kept):
            warn_once(f"The {self.kind} '{name}' of {entry.source} is ignored, as pcgen has that name.")
        return kept

    def _entries(self) -> list[_Entry]:
        local = (
            _Entry(kind.__name__.lower(), str(path), partial(_itself, kind), True)
            for path, kind in local_classes(self.base)
        )
        return [*_installed(self.group, tuple(sys.path)), *local]


@cache
def _installed(group: str, import_path: tuple[str, ...]) -> list[_Entry]:
    """Kept, since each search reads every installed package's metadata."""
    return [_Entry(each.name, each.dist.name, each.load) for each in entry_points(group=group) if each.dist]


def _itself(kind: type) -> type:
    return kind


MODELS = Registry("model", "pcgen.models", "pcgen.model.Model")
ENCODERS = Registry("encoder", "pcgen.encoders", "pcgen.model.Encoder")
LOSSES = Registry("loss term", "pcgen.losses", "pcgen.losses.objective.Term")
LAYOUTS = Registry("layout", "pcgen.layouts")


def list_models() -> list[str]:
    """The names of all installed models. Imports none of them."""
    return MODELS.names()


def check_arguments(owner: str, factory: Callable[..., Any], given: Iterable[str]) -> None:
    """Refuse an argument that `factory` does not name, so that a typo never trains the default."""
    known = inspect.signature(factory).parameters
    for argument in given:
        if argument not in known:
            raise unknown(f"{owner} argument", argument, known)


def typed_arguments(owner: str, factory: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, which may be a config's text, as the types that `factory` names."""
    if not given:
        return {}
    from jsonargparse import ArgumentError, ArgumentParser

    check_arguments(owner, factory, given)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(factory)
    try:
        parsed = parser.parse_object(dict(given)).as_dict()
    except ArgumentError as error:
        raise PcgenError(f"{owner}: {' '.join(str(error).split())}") from None
    return {name: parsed[name] for name in given}
