"""What neighbours, Chamfer and sampling refuse, and that the message names the shapes."""

import re
from functools import partial

import pytest
import torch

from pcgen import ops

GOOD = torch.zeros(2, 5, 3)
KNN = partial(ops.knn, k=1)
BALL_QUERY = partial(ops.ball_query, radius=1, k=1)


def refuses(text):
    return pytest.raises(ValueError, match=re.escape(str(text)))


@pytest.mark.parametrize("operation", [ops.chamfer_distance, ops.nearest_neighbours, KNN, BALL_QUERY])
@pytest.mark.parametrize("shape", [(2, 0, 3), (0, 5, 3), (2, 3, 5), (3, 5, 3), (5, 3), ()])
def test_bad_shapes(operation, shape):
    with refuses(f"(2, 5, 3) and {shape}"):
        operation(GOOD, torch.zeros(shape))
    with refuses(f"{shape} and (2, 5, 3)"):
        operation(torch.zeros(shape), GOOD)


@pytest.mark.parametrize("shape", [(2, 0, 3), (2, 3, 5), (5, 3)])
def test_bad_shapes_for_sampling(shape):
    with refuses(shape):
        ops.farthest_point_sample(torch.zeros(shape), 1)


@pytest.mark.parametrize(
    "operation",
    [
        partial(ops.knn, GOOD, GOOD),
        partial(ops.ball_query, GOOD, GOOD, 1),
        partial(ops.farthest_point_sample, GOOD),
    ],
)
@pytest.mark.parametrize("count", [0, 6])
def test_bad_counts(operation, count):
    with refuses(f"must be 1 to 5 for clouds (2, 5, 3), got {count}"):
        operation(count)


@pytest.mark.parametrize("lengths", [[5], [5, 0], [5, 6], [2.0, 2.0]])
def test_bad_lengths(lengths):
    with refuses("for clouds (2, 5, 3)"):
        ops.chamfer_distance(GOOD, GOOD, b_lengths=torch.tensor(lengths))


@pytest.mark.parametrize("radius", [0, -1, torch.nan, torch.inf])
def test_bad_radius(radius):
    with refuses("radius must be positive"):
        ops.ball_query(GOOD, GOOD, radius, 1)


def test_mixed_devices():
    with refuses("one device"):
        ops.chamfer_distance(GOOD, GOOD.to("meta"))


def test_grouping_with_mismatched_batches():
    with refuses("(2, 5, 3) and (1, 4)"):
        ops.group_points(GOOD, torch.zeros(1, 4, dtype=torch.int64))
