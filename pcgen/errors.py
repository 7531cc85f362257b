"""Errors that a user can act on."""

import difflib
from collections.abc import Iterable


class PcgenError(ValueError):
    """Bad input. The message names the cause and the remedy, and commands print it with no traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> PcgenError:
    """The error for a misspelt name: it suggests the nearest, or else lists the choices."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), choices, n=1):
        return PcgenError(f"Unknown {kind} '{name}'. Did you mean '{nearest[0]}'?")
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return PcgenError(f"Unknown {kind} '{name}'. Choose from: {listed or '(none)'}.")
