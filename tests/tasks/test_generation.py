"""Scores of new shapes, for generators whose answer is known by construction."""

import pytest
import torch

from pcgen import Model
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.tasks import generation


class Replaying(Model):
    def __init__(self, clouds):
        super().__init__()
        self.clouds = clouds

    def sample(self, count, num_points):
        return self.clouds[:count] + 1e-4 * torch.randn(count, num_points, 3)


@pytest.fixture(scope="module")
def shapes():
    settings = DataSettings(root="procedural:8", categories=["chair", "table"], surface_points=256)
    return ShapeData(settings, 64, images=False).evaluation_set("train")


@pytest.fixture
def truths(shapes):
    return torch.stack([torch.from_numpy(shapes[index]["truth"]) for index in range(len(shapes))])


def score(model, shapes, rows=None):
    return generation.score_generation(model, shapes, rows or shapes.rows, [], torch.device("cpu"))


def test_copies_of_the_scored_shapes_cover_them_all(shapes, truths):
    found = score(Replaying(truths[2:]), shapes, shapes.rows[2:7])["generation"]
    expected = {"shapes": 5, "mmd_chamfer": 0, "coverage_chamfer": 1, "nna_chamfer": 0}
    assert found == pytest.approx(expected, abs=1e-6)


def test_one_far_shape_covers_one_and_is_always_told_apart(shapes, truths, monkeypatch):
    monkeypatch.setattr(generation, "_MOST_SHAPES", 4)
    found = score(Replaying(truths[[0] * 4] + 5), shapes)["generation"]
    assert (found["shapes"], found["coverage_chamfer"], found["nna_chamfer"]) == (4, 0.25, 1)


def test_scores_neither_depend_on_the_random_state_nor_change_it(shapes, truths):
    first = score(Replaying(truths), shapes)
    state = torch.manual_seed(5).get_state()
    assert score(Replaying(truths), shapes) == first
    assert torch.equal(torch.get_rng_state(), state)


def test_other_models_add_nothing(shapes):
    assert score(Model(), shapes) == {}
