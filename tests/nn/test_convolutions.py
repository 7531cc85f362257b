import pytest
import torch
from torch.nn import functional

from pcgen import Inputs
from pcgen.nn import convolutions, create_encoder, image_encoder, winograd
from pcgen.nn.convolutions import quick_convolutions
from pcgen.nn.winograd import winograd_conv2d


@pytest.fixture
def ways(monkeypatch):
    """The name of each way, other than torch's own, as it is taken."""
    taken = []
    for name in ("winograd_conv2d", "_conv2d_as_product"):
        way = getattr(convolutions, name)
        monkeypatch.setattr(
            convolutions, name, lambda *args, way=way: taken.append(way.__name__) or way(*args)
        )
    return taken


def with_gradients(function, tensors):
    output = function(*tensors).relu_()
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    return output, *torch.autograd.grad(output, [each for each in tensors if each.requires_grad], weights)


def plain_conv2d(*tensors):
    return functional.conv2d(*tensors, padding=1)


def error(value, exact):
    return (value - exact).norm() / exact.norm()


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize("size", [(1, 1), (4, 4), (7, 7), (2, 9), (14, 5)])
def test_winograd_is_torchs_convolution_with_its_gradients(size, layout, monkeypatch):
    monkeypatch.setattr(winograd, "_TILES_AT_ONCE", 8)
    torch.manual_seed(0)
    maps, weight = (torch.randn(shape).to(memory_format=layout) for shape in [(3, 5, *size), (7, 5, 3, 3)])
    tensors = [each.double().requires_grad_() for each in (maps, weight, torch.randn(7))]
    torch.testing.assert_close(
        with_gradients(winograd_conv2d, tensors), with_gradients(plain_conv2d, tensors), rtol=0, atol=1e-11
    )


def test_winograd_rounds_by_a_few_millionths():
    torch.manual_seed(0)
    tensors = [torch.rand(4, 512, 7, 7).requires_grad_(), torch.randn(64, 512, 3, 3).requires_grad_()]
    single = with_gradients(winograd_conv2d, tensors)
    exact = with_gradients(plain_conv2d, [each.double() for each in tensors])
    assert max(map(error, single, exact)) < 5e-6


@pytest.mark.parametrize(
    ("channels", "side", "options", "expected"),
    [
        (128, 12, {"padding": 1}, ["winograd_conv2d"]),
        (128, 12, {"padding": 1, "stride": 2}, ["_conv2d_as_product"]),
        (128, 11, {"kernel_size": (1, 3), "padding": (0, 2), "stride": 2}, ["_conv2d_as_product"]),
        (128, 2, {"padding": 1}, []),
        (16, 12, {"padding": 1}, []),
        (128, 12, {}, []),
        (128, 12, {"padding": "same"}, []),
        (128, 12, {"padding": 1, "padding_mode": "reflect"}, []),
        (128, 12, {"padding": 1, "dilation": 2}, []),
        (128, 12, {"padding": 1, "groups": 2}, []),
    ],
)
def test_any_layer_keeps_its_function_whichever_way_it_takes(channels, side, options, expected, ways):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(channels, channels, **{"kernel_size": 3} | options)
    maps = torch.rand(8, channels, side, side)
    with quick_convolutions(maps, len(maps)):
        quick = with_gradients(lambda *_: layer(maps), [*layer.parameters()])
    exact = with_gradients(lambda *_: layer(maps.double()), [*layer.double().parameters()])
    assert ways == expected
    assert max(map(error, quick, exact)) < 5e-6


@pytest.fixture(scope="module")
def resnet():
    torch.manual_seed(0)
    return create_encoder({"name": "resnet10t", "pretrained": False, "frozen": "layer2"}).eval()


def test_an_encoder_is_timms_network_though_its_trunk_runs_in_slices(resnet, ways, monkeypatch):
    monkeypatch.setattr(image_encoder, "_PIXELS_AT_ONCE", 3 * 128 * 128)
    images = torch.rand(7, 3, 128, 128)
    plain = resnet.head(resnet.trunk((images - resnet.mean) / resnet.std)).mean((2, 3))
    assert not ways
    assert error(resnet(Inputs(images)), plain) < 5e-6
    assert set(ways) == {"winograd_conv2d", "_conv2d_as_product"}


def test_outputs_to_keep_are_computed_the_same_way_in_any_batch(resnet, ways):
    counts = []
    for batch in (1, 8):
        ways.clear()
        resnet.run_trunk(torch.rand(batch, 3, 96, 96), to_keep=True)
        counts.append(len(ways))
    assert counts[0] == counts[1] > 0
    images = torch.rand(5, 3, 64, 64)
    assert resnet.run_trunk(images[:1], to_keep=True).equal(resnet.run_trunk(images, to_keep=True)[:1])


def test_mixed_precision_and_captured_graphs_get_torchs_own_convolutions(resnet, ways):
    images = torch.rand(2, 3, 128, 128)
    with torch.autocast("cpu"):
        resnet.run_trunk(images[:1], to_keep=True)

    class Graph(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = resnet

        def forward(self, image):
            return self.encoder(Inputs(image))

    batch = torch.export.Dim("batch")
    graph = torch.export.export(Graph(), (images,), dynamic_shapes=({0: batch},), strict=False).module()
    assert not ways
    images = torch.rand(3, 3, 128, 128)
    assert error(graph(images), resnet(Inputs(images))) < 5e-6


def test_winograds_convolution_has_second_derivatives():
    maps, weight = (torch.randn(shape).double().requires_grad_() for shape in [(2, 3, 5, 6), (2, 3, 3, 3)])
    assert torch.autograd.gradgradcheck(winograd_conv2d, (maps, weight), fast_mode=True)
