"""Measures one part, in a process that the runner starts for it."""

import json
import sys
from importlib import import_module
from pathlib import Path

from pcgen.runs.memory import keep_freed_memory

from .page import markdown_table
from .table import Figure, Setup


def measure(name: str, setup: Setup) -> tuple[str, list[str]]:
    """The part's tables as Markdown, and the rows that miss a target."""
    sections, missed = [], []
    for table in import_module(f"benchmarks.{name}").tables(setup):
        print(f"\n{table.title}", flush=True)
        rows = []
        for row in table.rows:
            cells = (f"{key}: {cell}" if isinstance(cell, Figure) else cell for key, cell in row.items())
            print(" ", line := " | ".join(cells), flush=True)
            if any(isinstance(cell, Figure) and cell.missed for cell in row.values()):
                missed.append(f"{table.title}: {line}")
            rows.append(row)
        sections.append(f"## {table.title}\n\n{table.method}\n\n{markdown_table(rows)}")
    return "\n\n".join(sections), missed


if __name__ == "__main__":
    name, result, scratch, device, meshes, toy = sys.argv[1:]
    keep_freed_memory()  # As `fit` does. The peers gain from it too.
    setup = Setup(Path(scratch), device, Path(meshes) if meshes else None, bool(toy))
    Path(result).write_text(json.dumps(measure(name, setup)))
