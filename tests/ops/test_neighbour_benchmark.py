"""The benchmark runs, and its own check finds that the peers agree."""

import pytest
import torch

from benchmarks import neighbours
from benchmarks.clouds import KINDS, cloud_pairs
from benchmarks.neighbour_peers import peer_chamfer
from pcgen import ops


@pytest.mark.parametrize("table", neighbours.TABLES)
def test_tables(table, monkeypatch):
    monkeypatch.setattr(neighbours, "SECONDS_PER_ROW", 0)
    monkeypatch.setattr(neighbours.keops, "available", lambda device: False)  # Spares two compilations.
    cases = [(kind, 2, 256) for kind in KINDS]
    rows = list(neighbours.rows(neighbours.TABLES[table], cases, torch.device("cpu"), None))
    assert [row["Clouds"] for row in rows] == list(KINDS)


def test_peer_chamfer_has_the_same_gradient():
    a, b = cloud_pairs("blob", 2, 100)
    a.requires_grad_()
    gradients = (torch.autograd.grad(f(a, b).sum(), a) for f in (peer_chamfer, ops.chamfer_distance))
    torch.testing.assert_close(*gradients)


def test_the_gpu_sampling_peer_agrees():
    points, _ = cloud_pairs("shapes", 2, 100)
    assert torch.equal(neighbours.loop_sample(points, 20), ops.farthest_point_sample(points, 20))
