"""The exact distance against SciPy's assignment."""

import tracemalloc

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from pcgen.ops import earth_movers_distance
from pcgen.ops.cpu.auction import match
from pcgen.ops.cpu.bidding import lower_bound


def optimum(a, b):
    costs = cdist(a, b)
    return costs[linear_sum_assignment(costs)].mean()


def repeats(cloud, random):
    return cloud[random.integers(min(5, len(cloud)), size=len(cloud))]


def half(cloud):
    return np.arange(len(cloud))[:, None] % 2


# Each turns two uniform clouds into a pair that is hard in its own way.
CASES = {
    "uniform": lambda a, b, random: (a, b),
    "blob first": lambda a, b, random: (0.01 * a, b),
    "blob second": lambda a, b, random: (a, 0.01 * b),
    "flat": lambda a, b, random: (a * (1, 1, 0), b * (1, 1, 0)),
    "collinear": lambda a, b, random: (a * (1, 0, 0), b * (1, 0, 0)),
    "clustered": lambda a, b, random: (repeats(a, random) + 0.01 * b, repeats(a, random) + 0.01 * a),
    "lattice": lambda a, b, random: (np.round(4 * a), np.round(4 * b)),
    "far apart": lambda a, b, random: (a, b + 1e4),
    "heavy tails": lambda a, b, random: (1 / a**3, 1 / b**3),
    "many scales": lambda a, b, random: (a * 1e-40 ** b[:, :1], b * 1e-40 ** a[:, :1]),
    "shuffled": lambda a, b, random: (a, random.permutation(a)),
    "nearly identical": lambda a, b, random: (a, random.permutation(a) + 1e-6 * b),
    "identical but for rounding": lambda a, b, random: (a, random.permutation(a) + 1e-15 * b),
    "one point moved": lambda a, b, random: (a, np.concatenate([a[1:], b[:1]])),
    "repeated": lambda a, b, random: (repeats(a, random), repeats(a, random)),
    "nearly repeated": lambda a, b, random: (half(a) + 1e-12 * a, half(a) + 1e-12 * b),
    "zero padded": lambda a, b, random: (a * half(a), b * half(b)),
    "collapsed": lambda a, b, random: (0 * a, b),
    "both collapsed": lambda a, b, random: (0 * a, 0 * b + 1),
}


def check_matching(case, size, seed):
    random = np.random.default_rng([size, seed])
    a, b = CASES[case](*random.uniform(-1, 1, (2, size, 3)), random)
    partners = match(a, b)
    assert sorted(partners) == list(range(size))
    assert np.linalg.norm(a - b[partners], axis=1).mean() <= 1.001 * optimum(a, b)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("size", [1, 2, 7, 49, 300])
def test_matching_is_one_to_one_and_within_tolerance(case, size):
    for seed in range(3):
        check_matching(case, size, seed)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_matching_of_larger_clouds(case):
    check_matching(case, 1500, seed=0)


@pytest.mark.parametrize("seed", range(10))
def test_certificate_never_exceeds_the_optimum(seed):
    random = np.random.default_rng(seed)
    a, b = random.random((2, 3, 20))
    assert lower_bound(a, b, 0.03 * seed * random.random(20)) <= optimum(a.T, b.T) + 1e-12


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        (torch.float32, 1e-30),
        (torch.float32, 1),
        (torch.float32, 1e30),
        (torch.float64, 1e-300),
        (torch.float64, 1e300),
    ],
)
def test_any_scale(dtype, scale):
    a, b = np.random.default_rng(0).random((2, 3, 100, 3))
    found = earth_movers_distance(torch.tensor(a * scale, dtype=dtype), torch.tensor(b * scale, dtype=dtype))
    for value, x, y in zip(found.tolist(), a, b, strict=True):
        assert 1 - 1e-6 <= value / scale / optimum(x, y) <= 1.001


def test_gradients_follow_the_optimal_matching():
    # Small clouds, whose second-best matching is outside the tolerance.
    a, b = (
        torch.tensor(cloud, requires_grad=True) for cloud in np.random.default_rng(1).random((2, 2, 6, 3))
    )
    expected = sum(costs[linear_sum_assignment(costs.detach())].mean() for costs in torch.cdist(a, b))
    found = earth_movers_distance(a, b).sum()
    torch.testing.assert_close(torch.autograd.grad(found, (a, b)), torch.autograd.grad(expected, (a, b)))
    assert torch.autograd.gradcheck(earth_movers_distance, (a, b))


def test_large_clouds_need_no_matrix():
    a = torch.rand(1, 16_384, 3, generator=torch.Generator().manual_seed(0))
    b = a.flip(1) + torch.tensor([0.03, 0, 0.04])  # No matching beats a translation.
    earth_movers_distance(a[:, :10], b[:, :10])  # The compiler's memory does not count.
    tracemalloc.start()
    found = earth_movers_distance(a, b).item()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 1 - 1e-5 <= found / 0.05 <= 1.001
    assert peak < 30e6


def test_oversized_clouds_are_refused():
    cloud = torch.zeros(1, 65_537, 3)
    with pytest.raises(ValueError, match=r"at most 65,536 points, got \(1, 65537, 3\)"):
        earth_movers_distance(cloud, cloud)
