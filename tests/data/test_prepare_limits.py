"""What happens when memory is short."""

import resource
import signal
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import pytest

from pcgen import PcgenError
from pcgen.data import discover
from pcgen.data.prepare import prepare
from pcgen.data.procedural import procedural_shapes
from pcgen.data.records import Recipe, make_record
from pcgen.data.store import Store
from pcgen.data.store_writer import write_store

pytestmark = pytest.mark.slow


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="One core has no worker processes.")
def test_a_killed_worker_gives_the_remedy_and_the_next_run_finishes(tmp_path, monkeypatch):
    *shapes, last = procedural_shapes(11)
    shapes.append(replace(last, load=partial(signal.raise_signal, signal.SIGKILL)))
    with monkeypatch.context() as patch, pytest.raises(PcgenError, match=r"killed.*LOKY_MAX_CPU_COUNT=1"):
        patch.setattr(discover, "procedural_shapes", lambda _: shapes)
        prepare("procedural:11", tmp_path / "store.h5", image_size=0)
    assert (tmp_path / "store.h5.unfinished").exists()
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert len(prepare("procedural:11", tmp_path / "store.h5", image_size=0)) == 66


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.skipif(sys.platform != "linux", reason="Memory is read from /proc.")
def test_a_large_store_is_written_and_read_in_little_memory(tmp_path):
    shape = replace(procedural_shapes(1)[0], split="train", up="y")
    record = make_record(shape, recipe := Recipe(0, 16384, 0, True))
    held = [resident_bytes()]

    def records():
        for _ in range(2000):
            held.append(resident_bytes())
            yield record

    write_store(tmp_path / "store.h5", records(), "test", recipe)
    store = Store(tmp_path / "store.h5")
    for row in range(len(store)):
        assert store.points(row).tobytes() == record.points[0]
        held.append(resident_bytes())
    assert max(held) - held[0] < store.path.stat().st_size / 10
    store.path.unlink()
