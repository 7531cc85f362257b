import threading

import pytest
import torch

from pcgen.ops import threads


@pytest.fixture(autouse=True, params=["openmp", "pool"])
def two_threads(request, monkeypatch):
    if request.param == "pool":
        monkeypatch.setattr(threads, "_openmp_team", lambda process_id: None)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_jobs_run_side_by_side():
    barrier = threading.Barrier(2, timeout=30)
    threads.run_in_threads(lambda index: barrier.wait(), 2)


def test_nested_jobs_each_run_once():
    done = []
    threads.run_in_threads(lambda i: threads.run_in_threads(lambda j: done.append(5 * i + j), 5), 7)
    assert sorted(done) == list(range(35))


@pytest.mark.parametrize("grain", [0, 3, 99])
def test_slices_cover_the_range(grain):
    done = []
    threads.run_in_slices(lambda start, stop: done.extend(range(start, stop)), 11, grain)
    assert sorted(done) == list(range(11))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_errors_reach_the_caller(error):
    def job(index):
        if index == 3:
            raise error

    with pytest.raises(error):
        threads.run_in_threads(job, 9)
