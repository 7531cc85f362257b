"""Names to classes, through entry points. Only the entry that is asked for is imported."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pcgen.errors import PcgenError, first_line, unknown


@dataclass(frozen=True)
class Registry:
    kind: str
    group: str

    def names(self) -> list[str]:
        return sorted(entry_points(group=self.group).names)

    def package(self, name: str) -> str:
        """The installed package that provides `name`."""
        return " and ".join(entry.dist.name for entry in self._entries(name) if entry.dist)

    def load(self, name: str) -> Any:
        entry, *rivals = self._entries(name)
        if rivals:
            raise PcgenError(f"{self.package(name)} both register the {self.kind} '{name}'. Uninstall one.")
        try:
            return entry.load()
        except Exception as error:
            raise PcgenError(
                f"The {self.kind} '{name}' failed to import ({first_line(error)}). "
                f"Repair or reinstall the package {self.package(name)}."
            ) from error

    def _entries(self, name: str) -> list[EntryPoint]:
        if entries := list(entry_points(group=self.group, name=name)):
            return entries
        raise unknown(self.kind, name, self.names())


MODELS = Registry("model", "pcgen.models")
ENCODERS = Registry("encoder", "pcgen.encoders")
LOSSES = Registry("loss term", "pcgen.losses")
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
