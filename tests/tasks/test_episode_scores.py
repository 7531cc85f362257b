import numpy as np
import pytest
from scipy import stats

from pcgen.tasks.episode_scores import estimate, summarise


def test_equal_episodes_give_students_interval_of_their_means():
    scores = np.random.default_rng(0).random((7, 3))
    low, high = stats.ttest_1samp(scores.mean(1), 0).confidence_interval(0.95)
    assert estimate(scores.tolist()) == pytest.approx(
        {"mean": (low + high) / 2, "interval": (high - low) / 2}
    )


def test_intervals_cover_the_true_mean_when_an_episodes_queries_share_their_luck():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        found = estimate([rng.normal(rng.normal(), 0.3, size) for size in [4] * 5 + [5] * 5])
        covered += abs(found["mean"]) < found["interval"]
    assert 930 < covered < 970


def test_classes_weigh_the_same_and_one_episode_has_no_interval():
    shapes = [{"id": row, "chamfer_l2": score} for row, score in enumerate([1.0, 2.0, 3.0, 10.0])]
    summary = summarise(shapes, {0: ("a", 0), 1: ("a", 0), 2: ("a", 1), 3: ("b", 0)})["chamfer_l2"]
    assert summary["over_categories"] == {"mean": 6.0, "interval": None}
    assert summary["categories"]["a"]["episodes"] == 2
    assert summary["categories"]["b"] == {"mean": 10.0, "interval": None, "episodes": 1}
