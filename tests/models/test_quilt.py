import pytest
import torch

import pcgen
from pcgen import Inputs
from pcgen.model import Features
from pcgen.nn import ShiftedLattice, Template, TokenEmbedding, create_encoder
from pcgen.testing import check_model
from tests.support import small_arguments

POINTNET = {"name": "pointnet", "width": 16, "hidden": [8]}
SMALL = small_arguments("quilt") | {"encoder": POINTNET}
WITH_SUPPORT = SMALL | {"support": True, "support_encoder": POINTNET}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def mirror_error(model):
    output = model.eval()(Inputs(points=torch.rand(2, 40, 3), num_points=160))
    first, second = (output.points[:, half] for half in (output.patch[0] < 8, output.patch[0] >= 8))
    return (first * torch.tensor([-1, 1, 1]) - second).abs().max()


def test_only_the_learnt_difference_parts_a_patch_from_its_twins_mirror_image():
    model = pcgen.create_model("quilt", **SMALL)
    assert mirror_error(model) > 0.01
    model.head.weight.data.chunk(2)[1].zero_()
    assert mirror_error(model) < 1e-6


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


@pytest.mark.parametrize(("given", "training", "kept"), [(40, False, 16), (40, True, 12), (8, True, 6)])
def test_tokens_are_capped_and_dropped_only_in_training(given, training, kept):
    encoder = create_encoder(POINTNET)
    embed = TokenEmbedding(encoder, 32, count=16, dropout=0.25).train(training)
    tokens, _ = embed(encoder.features(Inputs(points=torch.rand(2, given, 3))))
    assert tokens.shape == (2, kept, 32)


def test_training_points_are_fresh_and_leave_no_strip_of_a_square_empty():
    lattice = ShiftedLattice(4)
    first, second = lattice(64), lattice(64)  # (4, 2, 16)
    assert not torch.equal(first, second)
    assert (first[:, 0] * 16).long().sort().values.tolist() == [list(range(16))] * 4
    assert torch.equal(lattice.eval()(64), Template("square", 4).eval()(64))


@pytest.mark.parametrize("bad", [{"width": 48}, {"depth": 0}, {"queries": 0}, {"token_dropout": 1}], ids=str)
def test_impossible_sizes_are_refused(bad):
    with pytest.raises(ValueError, match=r"positive|below 1"):
        pcgen.create_model("quilt", **SMALL | bad)
