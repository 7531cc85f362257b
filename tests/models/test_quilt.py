from dataclasses import replace

import pytest
import torch

import pcgen
from pcgen import Inputs
from pcgen.losses import WeightedTerms
from pcgen.model import Features
from pcgen.nn import ShiftedLattice, Template, fewer_tokens
from pcgen.nn.penalties import collecting_penalties
from pcgen.nn.query_layers import _attend
from pcgen.testing import check_model
from tests.support import small_arguments

POINTNET = {"name": "pointnet", "width": 16, "hidden": [8]}
SMALL_CNN = {"name": "small_cnn", "width": 16, "channels": 4}
SMALL = small_arguments("quilt") | {"encoder": POINTNET}
WITH_SUPPORT = SMALL | {"support": True, "support_encoder": POINTNET}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def mirror_error(model):
    output = model.eval()(Inputs(points=torch.rand(2, 40, 3), num_points=160))
    first, *others = (output.points[:, output.patch[0] // 8 == image] for image in range(4))
    signs = torch.tensor([[-1, 1, 1], [1, 1, -1], [-1, 1, -1]])
    return [(first * sign - other).abs().max() for sign, other in zip(signs, others, strict=True)]


def test_only_the_learnt_differences_part_a_patch_from_its_mirror_images():
    model = pcgen.create_model("quilt", **SMALL)
    assert min(mirror_error(model)) > 0.01
    _, in_x, in_z, in_both = model.head.weight.data.chunk(4)
    in_x.zero_(), in_both.zero_()
    assert [error < 1e-6 for error in mirror_error(model)] == [True, False, False]
    in_z.zero_()
    assert max(mirror_error(model)) < 1e-6


def test_the_tiling_loss_is_that_of_the_patches_centres_and_fades_in_training_alone():
    model = pcgen.create_model("quilt", **SMALL, tiling_steps=2).eval()
    inputs, objective = Inputs(points=torch.rand(2, 40, 3), num_points=96), WeightedTerms({"chamfer": 1})
    output = model(inputs)
    centres = torch.stack([output.points[:, output.patch[0] == each].mean(1) for each in range(32)], 1)
    squares = torch.cdist(centres, inputs.points).square()
    expected = 0.3 * (squares.amin(1).mean() + squares.amin(2).mean())
    for _ in range(2):
        torch.testing.assert_close(model.losses(inputs, inputs.points, objective)["tiling"], expected)
    faded = [model.train().losses(inputs, inputs.points, objective)["tiling"] for _ in range(4)]
    assert faded[0] > faded[1] > 0 == faded[2] == faded[3]


def test_the_true_camera_replaces_the_guess_and_teaches_it():
    model = pcgen.create_model("quilt", **SMALL | {"encoder": SMALL_CNN}).eval()
    inputs = Inputs(image=torch.rand(3, 3, 32, 32), num_points=64)
    logits = model.heading.guess(model(inputs).code)
    told = replace(inputs, camera=logits.argmax(1))
    torch.testing.assert_close(model(told).points, model(inputs).points)
    other = replace(inputs, camera=logits.argmin(1))
    with collecting_penalties() as penalties:
        assert (model(other).points - model(inputs).points).abs().max() > 1e-3
    torch.testing.assert_close(penalties, {"heading": -0.003 * logits.log_softmax(1).amin(1).mean()})


def test_each_head_attends_with_its_own_channels():
    queries, keys, values = torch.randn(3, 2, 5, 64)
    heads = zip(*(each.chunk(2, 2) for each in (queries, keys, values)), strict=True)
    expected = torch.cat([(q @ k.mT / 32**0.5).softmax(2) @ v for q, k, v in heads], 2)
    torch.testing.assert_close(_attend(queries, keys, values), expected)


def test_it_learns_from_pictures_in_mixed_precision():
    model, images = pcgen.create_model("quilt", **SMALL | {"encoder": SMALL_CNN}), torch.rand(2, 3, 32, 32)
    with torch.autocast("cpu", torch.bfloat16), collecting_penalties() as penalties:
        points = model(Inputs(images, camera=torch.tensor([0, 5]), num_points=64)).points
    (points.float().square().mean() + penalties["heading"]).backward()
    assert all(each.grad.isfinite().all() for each in model.parameters())


@pytest.mark.parametrize("name", ["quilt", "lshap", "psgn"])
def test_the_small_encoder_serves_tokens_a_code_and_maps(name):
    check_model(name, **small_arguments(name) | {"encoder": SMALL_CNN})


def test_it_sees_where_each_token_lies_but_not_their_order():
    model, cloud = pcgen.create_model("quilt", **SMALL).eval(), Inputs(points=torch.rand(1, 20, 3))
    seen = model.encoder.features(cloud)

    def made_of(tokens, positions):
        model.encoder.features = lambda _: Features(seen.code, tokens, positions)
        return model(cloud).points

    usual = made_of(seen.tokens, seen.positions)
    torch.testing.assert_close(made_of(seen.tokens.flip(1), seen.positions.flip(1)), usual)
    assert (made_of(seen.tokens, seen.positions.flip(1)) - usual).abs().max() > 1e-4


def test_each_query_reads_its_own_episodes_examples_in_any_order():
    check_model("quilt", **WITH_SUPPORT)
    model = pcgen.create_model("quilt", **WITH_SUPPORT).eval()
    clouds, examples = torch.rand(4, 40, 3), torch.rand(6, 40, 3)

    def made_of(clouds, examples, episodes=1):
        return model(Inputs(points=clouds, support=Inputs(points=examples), episodes=episodes)).points

    together = made_of(clouds, examples, episodes=2)
    torch.testing.assert_close(together[2:], made_of(clouds[2:], examples[3:].flip(0)))
    assert (together[2:] - made_of(clouds[2:], examples[:3])).abs().max() > 1e-4


@pytest.mark.parametrize(("given", "kept"), [(40, 16), (8, 8)])
def test_tokens_are_capped_and_keep_their_positions(given, kept):
    cloud = torch.rand(2, given, 3)
    fewer = fewer_tokens(Features(cloud[:, 0], 2 * cloud, cloud), 16, random=True)
    assert fewer.tokens.shape == (2, kept, 3) and torch.equal(fewer.tokens, 2 * fewer.positions)


def test_training_points_are_fresh_and_leave_no_strip_of_a_square_empty():
    lattice = ShiftedLattice(4)
    first, second = lattice(64), lattice(64)  # (4, 2, 16)
    assert not torch.equal(first, second)
    assert (first[:, 0] * 16).long().sort().values.tolist() == [list(range(16))] * 4
    assert torch.equal(lattice.eval()(64), Template("square", 4).eval()(64))


@pytest.mark.parametrize("bad", [{"width": 48}, {"depth": 0}, {"queries": 0}, {"tiling_steps": 0}], ids=str)
def test_impossible_sizes_are_refused(bad):
    with pytest.raises(ValueError, match="positive"):
        pcgen.create_model("quilt", **SMALL | bad)
