"""Errors that a user can act on."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class PcgenError(ValueError):
    """Bad input. The message names the cause and the remedy, and commands print it with no traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> PcgenError:
    """The error for a misspelt name: it suggests the nearest, or else lists the choices."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), choices, n=1):
        return PcgenError(f"Unknown {kind} '{name}'. Did you mean '{nearest[0]}'?")
    return PcgenError(f"Unknown {kind} '{name}'. Choose from: {some_of(choices, 20) or '(none)'}.")


@contextmanager
def reading(name: object, what: str) -> Iterator[None]:
    """Name the file in whatever a parser raises: on a damaged file, parsers raise errors of every type."""
    try:
        yield
    except PcgenError as error:
        raise PcgenError(f"{name}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise PcgenError(f"{name}: {error.strerror}. Check the path.") from None
    except Exception as error:
        raise PcgenError(
            f"{name}: not a readable {what} ({first_line(error)}). Save or copy it again."
        ) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def some_of(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
