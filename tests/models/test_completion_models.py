"""What makes PCN, TopNet, SnowflakeNet and AdaPoinTr themselves."""

import pytest
import torch
from torch import nn

from benchmarks.textbook.layers import plain_on_joined
from pcgen import Inputs, create_model, ops
from pcgen.losses import WeightedTerms
from pcgen.nn.dense import mlp
from pcgen.nn.geometry_transformer import Attention, token_graph
from pcgen.nn.joined import on_joined
from pcgen.nn.snowflake import _split
from pcgen.nn.vector_attention import VectorAttention
from tests.support import small_arguments


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def small(name, **changes):
    encoder = {"encoder": {"name": "pcn", "width": 32}} if name in ("pcn", "topnet") else {}
    return create_model(name, **(small_arguments(name) | encoder | changes))


def scans(points=100):
    return Inputs(points=torch.rand(2, points, 3) - 0.5, num_points=256)


def chamfer(a, b):
    squared = torch.cdist(a, b).square()
    return (squared.amin(1).mean() + squared.amin(2).mean()).item()


@pytest.mark.parametrize(
    ("name", "parameters", "points"),
    [
        ("pcn", 6_861_059, 16384),
        ("topnet", 9_965_117, 2048),
        ("snowflakenet", 19_317_612, 16384),
        ("adapointr", 32_493_889, 16384),
    ],
)
def test_defaults_have_the_size_of_the_authors_networks(name, parameters, points):
    with torch.device("meta"):
        model = create_model(name)
    assert (sum(each.numel() for each in model.parameters()), model.max_points) == (parameters, points)


@pytest.mark.parametrize("name", ["pcn", "topnet", "snowflakenet", "adapointr"])
def test_tiny_scans_and_mixed_precision_give_finite_gradients(name):
    model, inputs = small(name), scans(points=3)
    with torch.autocast("cpu", torch.bfloat16):
        terms = model.losses(inputs, torch.rand(2, 256, 3), WeightedTerms({"chamfer_l1": 1}))
    sum(terms.values()).backward()
    assert all(each.grad.isfinite().all() for each in model.parameters() if each.requires_grad)


def test_layers_on_joined_parts_equal_layers_on_their_repeats():
    layers, parts = (
        mlp([9, 8, 2]),
        [torch.randn(2, 5, 4, 2), torch.randn(2, 5, 1, 3), torch.randn(2, 1, 1, 4)],
    )
    torch.testing.assert_close(on_joined(layers, *parts), plain_on_joined(layers, *parts))


def test_pcn_folds_a_grid_round_each_coarse_point_and_fewer_points_are_a_subset():
    model, inputs = small("pcn").eval(), scans()
    whole, few = model(inputs), model(Inputs(points=inputs.points, num_points=50))
    assert ops.chamfer_distance(few.points, whole.points, one_way=True).max() < 1e-10
    nn.init.zeros_(model.fold.rest.weights[-1])
    nn.init.zeros_(model.fold.rest.biases[-1])
    torch.testing.assert_close(model(inputs).points, whole.stages[0].repeat_interleave(4, 1))


def test_pcn_raises_the_fine_loss_with_its_steps_and_a_checkpoint_remembers_them():
    model, inputs, target = small("pcn", ramp=[1, 2, 4]), scans(), torch.rand(2, 256, 3)
    output, weights = model(inputs), []
    for _ in range(5):
        terms = model.losses(inputs, target, WeightedTerms({"chamfer": 1}))
        weights.append(terms["chamfer"].item() / chamfer(output.points, target))
        assert terms["stage1"].item() == pytest.approx(chamfer(output.stages[0], target), rel=1e-4)
    assert weights == pytest.approx([0.01, 0.1, 0.5, 0.5, 1], rel=1e-4)
    assert model.state_dict()["steps"] == 5


def test_topnet_children_depend_on_their_own_parent_alone():
    model, inputs = small("topnet").eval(), scans()
    before = model(inputs).points
    with torch.no_grad():
        model.root[-1].bias[:8] += 1  # The features of the first of the root's eight children
    moved = (model(inputs).points != before).any(2).any(0)
    assert moved.tolist() == [True] * 32 + [False] * 224


@pytest.mark.parametrize("bias", [True, False])
def test_splitting_is_a_transposed_convolution(bias):
    layer, features = nn.ConvTranspose1d(4, 6, 3, 3, bias=bias), torch.randn(2, 5, 4)
    torch.testing.assert_close(_split(layer, features).flatten(1, 2), layer(features.mT).mT)


def test_vector_attention_equals_a_loop_over_points():
    layer, points = VectorAttention(5, 4).eval(), torch.rand(1, 20, 3)
    query, key, value = torch.randn(3, 1, 20, 5)
    result = layer(points, query, key, value)[0]
    for at, point in enumerate(points[0]):
        near = (points[0] - point).norm(dim=1).argsort()[:16]
        position = layer.position(point - points[0, near])
        weights = layer.weights(layer.query(query[0, at]) - layer.key(key[0, near]) + position).softmax(0)
        torch.testing.assert_close(result[at], (weights * (layer.value(value[0, at]) + position)).sum(0))


def test_snowflakenet_holds_each_stage_to_an_even_sample_and_the_scan_to_the_output():
    model, inputs, target = small("snowflakenet", squared=False).eval(), scans(), torch.rand(2, 300, 3)
    output, terms = model(inputs), model.losses(inputs, target, WeightedTerms({"chamfer": 1}))
    assert [stage.shape[1] for stage in output.stages] == [32, 128]
    expected = {
        "chamfer": chamfer(output.points, target),
        "matching": torch.cdist(inputs.points, output.points).amin(2).mean().item(),
    }
    for number, stage in enumerate(output.stages, 1):
        even = ops.group_points(target, ops.farthest_point_sample(target, stage.shape[1]))
        expected[f"stage{number}"] = chamfer(stage, even)
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, rel=1e-3)


def test_attention_equals_torchs():
    ours, theirs = Attention(8, 2, local=False), nn.MultiheadAttention(8, 2, batch_first=True)
    with torch.no_grad():
        theirs.in_proj_weight.copy_(torch.cat([ours.query.weight, ours.key_value.weight]))
        theirs.in_proj_bias.copy_(torch.cat([ours.query.bias, ours.key_value.bias]))
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    tokens, points = torch.randn(2, 12, 8), torch.rand(2, 12, 3)
    graph = token_graph(points, points, hidden=3)
    torch.testing.assert_close(
        ours(tokens, graph), theirs(*[ours.norm(tokens)] * 3, attn_mask=~graph.mask)[0]
    )


def test_adapointrs_noisy_queries_leave_no_trace_in_its_output():
    model, inputs = small("adapointr"), scans()
    for parameter in model.decoder.parameters():  # Large enough for a leak to show
        nn.init.normal_(parameter, std=0.5)
    output, noisy, patches = model._complete(inputs, denoise=True)
    torch.testing.assert_close(output.points, model(inputs).points, atol=1e-4, rtol=1e-4)
    assert patches.shape == (2, 4, 8, 3)
    assert 0 < torch.cdist(noisy, inputs.points).amin(2).max() <= 0.05 * 3**0.5


def test_adapointr_holds_each_noisy_querys_patch_to_the_true_points_nearest_to_it():
    model, inputs, target = small("adapointr"), scans(), torch.rand(2, 256, 3) - 0.5
    with torch.random.fork_rng():
        output, noisy, patches = model._complete(inputs, denoise=True)
    terms = model.losses(inputs, target, WeightedTerms({"chamfer": 1}))
    near = torch.cdist(noisy, target).argsort(2)[..., :8]
    wanted = torch.stack([cloud[each] for cloud, each in zip(target, near, strict=True)])
    expected = {
        "chamfer": chamfer(output.points, target),
        "stage1": chamfer(output.stages[0], target),
        "denoising": chamfer(patches.flatten(0, 1), wanted.flatten(0, 1)) / 2,
    }
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, rel=1e-3)
