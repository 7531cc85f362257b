"""The generated page. Each part has a section of its own, so that one can be measured again alone."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pcgen.files import write_text

_MARK = "<!-- part: {} -->\n"
_TITLES = {"cpu": ("Speed on the CPU", "make bench"), "cuda": ("Speed on the GPU", "make gpu")}
_INTRODUCTION = """# {}

`{command}` writes this page; `{command} ONLY=PART` measures one part again and keeps the rest. Each \
benchmark checks that the rivals agree, then times them in turns after a warm-up, with the same threads. \
Times are medians, except that a slow peer may be timed once. A ratio is the rival's time over pcgen's, and \
a missed target is in bold.

"""


def markdown_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Under the union of the rows' keys, and unpadded, so that a new figure changes one line."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[str(row.get(column, "")).replace("|", r"\|") for column in columns] for row in rows]
    lines = [f"| {' | '.join(line)} |" for line in (columns, *cells)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def update_page(page: Path, device: str, parts: Sequence[str], name: str, text: str) -> None:
    """Replace the section of the part `name`. Those of the other `parts` stay."""
    _, *pieces = re.split(_MARK.format(r"(\w+)"), page.read_text("utf-8") if page.exists() else "")
    sections = dict(zip(pieces[::2], pieces[1::2], strict=True)) | {name: text}
    title, command = _TITLES[device]
    head = _INTRODUCTION.format(title, command=command)
    if missing := [part for part in parts if part not in sections]:
        head += f"Not measured: {', '.join(f'`{part}`' for part in missing)}.\n\n"
    body = (f"{_MARK.format(part)}{sections[part].rstrip()}\n" for part in parts if part in sections)
    write_text(page, head + "\n".join(body))
