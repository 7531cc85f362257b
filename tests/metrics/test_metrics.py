import math

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, directed_hausdorff, jensenshannon

from pcgen import PcgenError
from pcgen.metrics import METRICS, CloudMetrics, get_protocol, score_pairs, score_sets
from pcgen.metrics.pairs import PAIR_METRICS

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def clouds(seed, count, points, scale=0.2):
    return torch.from_numpy(np.random.default_rng(seed).uniform(-scale, scale, (count, points, 3)))


def chamfer(a, b):
    squared = cdist(a, b, "sqeuclidean")
    return squared.min(0).mean() + squared.min(1).mean()


def emd(a, b):
    distances = cdist(a, b)
    return distances[linear_sum_assignment(distances)].mean()


def density_aware(distances):
    chosen = distances.argmin(1).tolist()
    ratio = distances.shape[0] / distances.shape[1]
    return np.mean(
        [1 - ratio * math.exp(-1000 * distances[i, j] ** 2) / chosen.count(j) for i, j in enumerate(chosen)]
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(3))
def test_pair_metrics_follow_their_definitions(seed, device):
    outputs, truths = clouds(seed, 2, 70), clouds(seed + 10, 2, 90)
    truths[:, -5:] = 0
    for index, (a, b) in enumerate(zip(outputs.numpy(), truths.numpy(), strict=True)):
        distances = cdist(a, b)
        precision, recall = (distances.min(1) < 0.05).mean(), (distances.min(0) < 0.05).mean()
        expected = {
            "chamfer_l2": chamfer(a, b),
            "chamfer_l1": (distances.min(0).mean() + distances.min(1).mean()) / 2,
            "fscore": 2 * precision * recall / (precision + recall),
            "dcd": (density_aware(distances) + density_aware(distances.T)) / 2,
            "hausdorff": max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]),
            "fidelity": (distances.min(0)[:-5] ** 2).mean(),
        }
        scores = score_pairs(outputs.to(device), truths.to(device), expected, threshold=0.05)
        assert {name: score[index].item() for name, score in scores.items()} == pytest.approx(expected)


def test_fscore_is_strict_and_zero_when_nothing_is_near():
    a, b = torch.zeros(1, 1, 3), torch.tensor([[[0.5, 0, 0]]])
    assert [score_pairs(a, b, ["fscore"], threshold)["fscore"].item() for threshold in (0.5, 0.51)] == [0, 1]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_bad_point_never_becomes_a_finite_score(bad):
    outputs, truths = clouds(0, 3, 32), clouds(1, 3, 32)
    outputs[1, 4, 2] = bad
    for scores in score_pairs(outputs, truths, PAIR_METRICS).values():
        assert scores.isnan().tolist() == [False, True, False]
    metrics = CloudMetrics(METRICS)
    metrics.update(outputs, truths)
    assert all(map(math.isnan, metrics.compute()["over_shapes"].values()))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "distance"), [("chamfer", chamfer), ("emd", emd)])
def test_set_metrics_follow_their_definitions(name, distance, device):
    samples, references = clouds(0, 7, 12), clouds(1, 5, 12)
    pooled = torch.cat([samples, references]).numpy()
    matrix = np.array(
        [[distance(a, b) if a is not b else np.inf for b in each] for each in [list(pooled)] for a in each]
    )
    expected = {
        f"mmd_{name}": matrix[:7, 7:].min(0).mean(),
        f"coverage_{name}": len(set(matrix[:7, 7:].argmin(1))) / 5,
        f"nna_{name}": np.mean((matrix.argmin(1) < 7) == (np.arange(12) < 7)),
    }
    assert score_sets(samples.to(device), references.to(device), expected) == pytest.approx(
        expected, rel=1e-3
    )


def test_jsd_follows_its_definition():
    samples, references = clouds(0, 4, 200, scale=0.6), clouds(1, 3, 200, scale=0.4)
    nodes = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 28)] * 3), -1).reshape(-1, 3)
    nodes = nodes[np.linalg.norm(nodes, axis=1) <= 0.5]
    counts = [
        np.bincount(cdist(s.reshape(-1, 3), nodes).argmin(1), minlength=len(nodes))
        for s in (samples, references)
    ]
    expected = jensenshannon(*counts, base=2) ** 2
    assert score_sets(samples, references, ["jsd"])["jsd"] == pytest.approx(expected)
    assert score_sets(2 * samples, 2 * references, ["jsd"], radius=1)["jsd"] == pytest.approx(expected)


def test_means_over_shapes_and_categories_count_a_repeated_shape_once():
    def shifted(*distances):
        return torch.tensor([[[distance, 0.0, 0.0]] for distance in distances]), torch.zeros(
            len(distances), 1, 3
        )

    metrics = CloudMetrics(["hausdorff", "mmd_emd"], ["a", "absent", "b"])
    metrics.update(*shifted(1, 2), torch.tensor([0, 0]), torch.tensor([0, 1]))
    metrics.update(*shifted(9, 1), torch.tensor([2, 0]), torch.tensor([2, 0]))
    scores = metrics.compute()
    assert scores["categories"] == {
        "a": {"shapes": 2, "hausdorff": 1.5, "mmd_emd": 1},
        "b": {"shapes": 1, "hausdorff": 9, "mmd_emd": 9},
    }
    assert scores["over_shapes"] == {"hausdorff": 4, "mmd_emd": 1}
    assert scores["over_categories"] == {"hausdorff": 5.25, "mmd_emd": 5}


def test_misspelt_names_suggest_the_nearest():
    with pytest.raises(PcgenError, match="Did you mean 'fscore'"):
        CloudMetrics(["f-score"])
    with pytest.raises(PcgenError, match="Did you mean 'shapenet55'"):
        get_protocol("ShapeNet-55")
