"""The CPU's kernels for folding layers, against the same functions in plain torch."""

import pytest
import torch
from torch.nn.functional import batch_norm

from pcgen.ops import activated_linear as fused
from pcgen.ops.piecewise import piecewise_layers


@pytest.fixture(autouse=True, params=[1, 3])
def threads(request):
    torch.manual_seed(0)
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def draw(*shapes, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def with_gradients(function, inputs, twice=False):
    outputs = function(*inputs)
    weights = torch.arange(outputs.numel()).view(outputs.shape).cos()
    wanted = [each for each in inputs if each.requires_grad]
    gradients = torch.autograd.grad((outputs.square() * weights).sum(), wanted, create_graph=twice)
    if twice:
        gradients = torch.autograd.grad(sum(each.square().sum() for each in gradients), wanted)
    return outputs, *gradients


def layers(patches, batch, size, axes, hidden, width, dtype=torch.float64):
    shapes = (batch, hidden), (hidden, axes), (size, axes), (width, hidden), (width,)
    return draw(*((patches, *shape) for shape in shapes), dtype=dtype)


def two_layers(offsets, slopes, points, weight, bias):
    features = (offsets[:, :, None] + torch.einsum("pnd,phd->pnh", points, slopes)[:, None]).relu()
    return torch.einsum("pmh,pch->pmc", features.flatten(1, 2), weight) + bias[:, None]


@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1, 1, 1), (3, 5, 40, 3, 64, 16), (1, 7, 600, 2, 131, 37), (8, 2, 257, 3, 5, 3)]
)
@pytest.mark.parametrize("twice", [False, True])
def test_piecewise_layers_equal_the_two_layers(sizes, twice):
    inputs = layers(*sizes)
    torch.testing.assert_close(
        *(with_gradients(each, inputs, twice) for each in (piecewise_layers, two_layers))
    )


def test_piecewise_layers_take_a_fixed_grid_with_repeated_points_and_units_at_zero():
    offsets, slopes, points, weight, bias = layers(2, 3, 70, 2, 20, 20)
    offsets, slopes = (each.detach().round().requires_grad_() for each in (offsets, slopes))
    inputs = offsets, slopes, points.detach().round(), weight, bias
    torch.testing.assert_close(*(with_gradients(each, inputs) for each in (piecewise_layers, two_layers)))


def test_piecewise_layers_gather_little_rounding_error_in_single_precision():
    inputs = layers(1, 2, 2048, 2, 512, 64, torch.float32)
    for each in inputs[:3]:  # Exact sums, so that both precisions switch the same units
        each.data.mul_(128).round_().div_(128)
    exact = with_gradients(two_layers, [each.detach().double().requires_grad_() for each in inputs])
    for ours, truth in zip(with_gradients(piecewise_layers, inputs), exact, strict=True):
        assert (ours - truth).abs().max() < 1e-5 * truth.abs().max()


@pytest.mark.parametrize("spoilt", range(5))
def test_piecewise_layers_show_a_nan(spoilt):
    inputs = layers(1, 2, 50, 3, 9, 4)
    inputs[spoilt].data.view(-1)[3] = torch.nan
    assert piecewise_layers(*inputs).isnan().any()


def norm_and_layer(values, weight, bias, *normed):
    if normed:
        patches = zip(values, *normed, strict=True)
        values = torch.stack([batch_norm(each, None, None, *own, True) for each, *own in patches])
    return values.relu() @ weight.mT + bias[:, None]


def fused_layer(values, weight, bias, *normed):
    norm = fused.BatchNorm(*fused.moments(values), 1e-5, *normed) if normed else None
    return fused.activated_linear(values.clone(), weight, bias, norm)


@pytest.mark.parametrize("sizes", [(1, 2, 1, 1), (5, 30, 7, 3), (2, 1000, 130, 17)])
@pytest.mark.parametrize("block", [500, 2**20])
@pytest.mark.parametrize("normed", [False, True])
@pytest.mark.parametrize("twice", [False, True])
def test_activated_linear_equals_batch_norm_relu_and_a_layer(sizes, block, normed, twice, monkeypatch):
    monkeypatch.setattr(fused, "_BLOCK", block)
    patches, rows, width, out = sizes
    shapes = [(rows, width), (out, width), (out,)] + [(width,)] * 2 * normed
    inputs = draw(*((patches, *shape) for shape in shapes))
    torch.testing.assert_close(
        *(with_gradients(each, inputs, twice) for each in (fused_layer, norm_and_layer))
    )


def test_a_kept_graph_gives_its_gradients_again():
    inputs = draw((2, 30, 8), (2, 3, 8), (2, 3), (2, 8), (2, 8))
    loss = fused_layer(*inputs).square().sum()
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, inputs, retain_graph=kept) for kept in (True, False))
    )


def test_moments_find_a_small_variance_about_a_large_mean():
    values = torch.randn(2, 4000, 8) + 1000
    mean, variance = fused.moments(values)
    exact = torch.var_mean(values.double(), 1, correction=0)
    torch.testing.assert_close((variance.double(), mean.double()), exact, rtol=1e-4, atol=0)
