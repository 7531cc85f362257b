import re
import subprocess
import sys
from pathlib import Path

import pytest

from pcgen.metrics import METRICS, PROTOCOLS
from tests.support import ROOT


def test_imports_point_one_way():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("page", ["metrics.md", "operations.md"])
def test_documented_examples_run(page):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    exec(example, {})


def test_the_metrics_page_agrees_with_the_code():
    page = (ROOT / "docs/metrics.md").read_text()
    for name in METRICS:
        assert f"| `{name}` |" in page or f"| `{name.partition('_')[0]}_DISTANCE` |" in page
    for rules in PROTOCOLS.values():
        scales = ", ".join(
            f"`{name}`" + f" x{scale:g}" * (scale != 1) for name, scale in rules.scales.items()
        )
        points, frame = (
            f"{rules.points:,}" if rules.points else "All",
            "Unit ball" if rules.unit_ball else "Own units",
        )
        (row,) = re.findall(rf"\| `{rules.name}` \| {points} \| {frame} \| {scales} \| .*", page)
        assert row.lower().endswith(f"{rules.average.removeprefix('over_')} |")
