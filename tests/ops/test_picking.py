from collections import Counter

import numpy as np
from scipy.stats import chisquare

from pcgen.ops.picking import pick_points, squared_distances

CLOUD = np.random.default_rng(0).random((500, 3), np.float32)


def test_every_ordered_choice_of_different_points_is_as_likely():
    rng, cloud = np.random.default_rng(0), np.arange(15, dtype=np.float32).reshape(5, 3)
    counts = Counter(tuple(pick_points(cloud, 3, rng)[:, 0]) for _ in range(6000))
    assert len(counts) == 5 * 4 * 3 and all(len(set(choice)) == 3 for choice in counts)
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_a_short_cloud_gives_each_point_once():
    assert sorted(pick_points(CLOUD, 600, np.random.default_rng(0)).tolist()) == sorted(CLOUD.tolist())


def test_distances_are_numpy_s_to_the_last_bit():
    point = np.array([0.3, -1, 2])
    np.testing.assert_array_equal(squared_distances(CLOUD, point), np.square(CLOUD - point).sum(1))
