"""Each fast layer against its plain form, which keeps every point's and every edge's values."""

import pytest
import torch
from torch import nn

from benchmarks.textbook import TextbookOperations, plain_form
from pcgen import Inputs, ops
from pcgen.nn import create_encoder, pooling
from pcgen.nn.edge_conv import EdgeConv
from pcgen.nn.penalties import collecting_penalties
from pcgen.nn.pooling import PooledMLP
from pcgen.nn.set_abstraction import SetAbstraction
from pcgen.registry import ENCODERS


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr(pooling, "VALUES_PER_CHUNK", 2000)
    torch.manual_seed(0)


def assert_same_function(ours, run, *shapes, plain=None):
    """In outputs, gradients and running statistics, through training and then evaluation."""
    ours.double()
    for norm in ours.modules():
        if isinstance(norm, nn.BatchNorm1d | nn.GroupNorm):  # A negative scale makes the maximum a minimum.
            norm.weight.data.normal_(), norm.bias.data.normal_()
    twin = plain_form(ours)
    for training in (True, True, False):
        inputs = [torch.randn(shape).double().requires_grad_() for shape in shapes]
        result = run(ours.train(training), *inputs)
        with TextbookOperations(comparable=True):
            results = result, (plain or run)(twin.train(training), *inputs)
        torch.testing.assert_close(*results)
        cotangent, pairs = torch.randn_like(results[0]), zip(results, (ours, twin), strict=True)
        torch.testing.assert_close(
            *(torch.autograd.grad(result, [*inputs, *net.parameters()], cotangent) for result, net in pairs)
        )
        torch.testing.assert_close(
            *([each for each in net.buffers() if each.is_floating_point()] for net in (ours, twin))
        )


def code(encoder, points):
    return encoder(Inputs(points=points))


def nearest(query, points, k):
    return torch.cdist(query, points).topk(k, largest=False).indices


@pytest.mark.parametrize("norm", [True, False])
@pytest.mark.parametrize("shape", [(3, 70, 5), (2, 9, 4, 5), (4, 1, 5)])
def test_pooled_mlp(shape, norm):
    assert_same_function(PooledMLP([5, 7, 24], norm), nn.Module.__call__, shape)


@pytest.mark.parametrize("norm", ["batch", "group", "none"])
def test_edge_conv(norm):
    neighbours = torch.randint(30, (3, 20, 6))
    assert_same_function(
        EdgeConv(5, 12, norm),
        lambda layer, features, centres: layer(features, neighbours, centres),
        (3, 30, 5),
        (3, 20, 5),
    )


@pytest.mark.parametrize(("radius", "norm"), [(1.0, True), (None, False)])
def test_set_abstraction(radius, norm):
    layer = SetAbstraction(4, [8, 8, 16], centres=10, neighbours=6, radius=radius, norm=norm)
    assert_same_function(layer, lambda layer, *inputs: layer(*inputs)[1], (3, 40, 3), (3, 40, 4))


def test_dgcnn_rebuilds_its_graph_in_every_layer():
    def plain(encoder, points):
        levels = [points]
        for layer in encoder.layers:
            levels.append(layer(levels[-1], nearest(levels[-1], levels[-1], 5)))
        last = encoder.last(torch.cat(levels[1:], 2))
        return torch.cat([last.amax(1), last.mean(1)], 1)

    encoder = create_encoder({"name": "dgcnn", "width": 16, "hidden": [16, 8], "neighbours": 5})
    assert_same_function(encoder, code, (3, 30, 3), plain=plain)


def test_pcn_encoder():
    assert_same_function(create_encoder({"name": "pcn", "width": 16}), code, (2, 20, 3))


def test_graph_encoder():
    def plain(encoder, points):
        neighbours = nearest(points, points, 16)
        groups = ops.group_points(points, neighbours).flatten(0, 1)
        covariances = torch.stack([group.T.cov(correction=0) for group in groups]).view(2, -1, 9)
        features = torch.cat([points, covariances], 2)
        for layers in (encoder.first, encoder.second):
            features = ops.group_points(layers(features).relu(), neighbours).amax(2)
        return encoder.head(encoder.third(features))

    assert_same_function(create_encoder({"name": "foldingnet", "width": 16}), code, (2, 20, 3), plain=plain)


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ("pointnet", 143_104),
        ({"name": "pointnet", "tnets": "input"}, 946_185),
        ({"name": "pointnet", "tnets": "both"}, 2_803_529),
        ({"name": "pointnet", "head": [1024]}, 1_194_752),
        ("pointnet2", 807_744),
        ("dgcnn", 354_688),
        ({"name": "dgcnn", "width": 2048}, 617_856),
        ("pcn", 821_504),
        ("foldingnet", 957_696),
    ],
)
def test_parameter_counts_are_those_of_the_published_layouts(spec, count):
    with torch.device("meta"):
        assert sum(each.numel() for each in create_encoder(spec).parameters()) == count


@pytest.mark.parametrize("size", [1, 3, 70])
@pytest.mark.parametrize("name", [name for name in ENCODERS.names() if ENCODERS.load(name).reads == "points"])
def test_every_encoder_takes_any_cloud_and_mixed_precision(name, size):
    encoder, points = create_encoder({"name": name, "width": 12}), torch.rand(2, size, 3)
    with torch.autocast("cpu", torch.bfloat16):
        features = encoder.features(Inputs(points=points))
    assert features.code.shape == (2, 12)
    assert features.tokens.shape == (*features.positions.shape[:2], encoder.token_width)
    features.code.float().square().sum().backward()
    assert all(each.grad.isfinite().all() for each in encoder.parameters())
    torch.testing.assert_close(code(encoder.eval(), points)[1:], code(encoder, points[1:]))


def test_the_feature_tnet_is_penalised_for_its_distance_from_a_rotation():
    encoder = create_encoder({"name": "pointnet", "width": 8, "hidden": [4, 8], "tnets": "both"})
    last = encoder.mlp.hidden[4].predict[-1]
    (
        last.weight.data.zero_(),
        last.bias.data.copy_(torch.eye(4).flatten()),
    )  # The matrix is twice the identity.
    with collecting_penalties() as penalties:
        code(encoder, torch.rand(2, 10, 3))
    assert penalties["orthogonality"].item() == pytest.approx(1e-3 * (4 * 3**2) ** 0.5)
    assert penalties["orthogonality"].requires_grad
