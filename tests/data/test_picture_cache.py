import numpy as np
import pytest

from pcgen.data.framing import Framing
from pcgen.data.picture_cache import PictureCache
from pcgen.data.prepare import open_or_prepare
from pcgen.data.store import Store

VIEWS = [(2, 5), (0, 0), (2, 4)]


@pytest.fixture(scope="module")
def store():
    return open_or_prepare("procedural:3", "lamp", 32, 64)


@pytest.fixture
def unpacked(store, cache, monkeypatch):
    """How many views a new cache takes from the store to give `VIEWS`, which must be as if framed anew."""
    calls, view = [], Store.view
    monkeypatch.setattr(Store, "view", lambda *arguments: calls.append(1) or view(*arguments))

    def count(budget=1e9, size=24, **options):
        framing = Framing(size, **options)
        pictures = PictureCache(store, framing, budget)
        calls.clear()
        for place in VIEWS:
            np.testing.assert_array_equal(pictures(*place), framing(view(store, *place)))
        return len(calls)

    return count


def test_a_view_is_framed_once_for_each_framing(unpacked):
    assert [unpacked(), unpacked(), unpacked(background="black"), unpacked(size=20)] == [3, 0, 3, 3]
    assert unpacked() == 0


def test_damaged_and_cut_pictures_are_framed_again(unpacked, cache):
    unpacked()
    (path,) = (cache / "pictures").iterdir()
    contents = bytearray(path.read_bytes())
    contents[100] ^= 1
    path.write_bytes(contents[:-1])
    assert [unpacked(), unpacked()] == [2, 0]


def test_the_budget_holds_over_all_framings(unpacked, cache):
    one_file = 3 * 12 * (24 * 24 + 4)
    assert [unpacked(one_file - 1), unpacked(one_file - 1)] == [3, 3]
    assert not cache.exists()
    unpacked(1.5 * one_file)
    unpacked(1.5 * one_file, background="black")
    assert len(list((cache / "pictures").iterdir())) == 1


def test_a_cache_that_cannot_be_written_is_done_without(unpacked, cache):
    cache.write_text("not a folder")
    assert [unpacked(), unpacked()] == [3, 3]
