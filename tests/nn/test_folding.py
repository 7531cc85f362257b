"""The folding layers against their plain forms."""

import pytest
import torch

from benchmarks.textbook import plain_form
from pcgen.nn import folding, patch_mlp
from pcgen.nn.attentional_folding import AttentionalFolding
from pcgen.nn.folding import Folding

PATCHES, CODE, COUNT = 3, 6, 9


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["small", "kernels", "other devices"])
def route(request, monkeypatch):
    """Tiny layers take the ways that large ones do on a CPU, and that all do on a GPU."""
    if request.param == "kernels":
        monkeypatch.setattr(patch_mlp, "_FEWEST_VALUES", 0)
        monkeypatch.setattr(folding, "_gains_from_pieces", lambda *_: True)
    elif request.param == "other devices":
        for module in (folding, patch_mlp):
            monkeypatch.setattr(module, "runs_eagerly_on_cpu", lambda _: False)


def scrambled(layer):
    for parameter in layer.double().parameters():
        parameter.data.normal_(std=0.6)
    return layer


def assert_equals_its_plain_form(fused, code_shape, points_shape):
    """Each form takes two steps down its own gradients, so that one wrong gradient parts the weights."""
    plain = plain_form(fused)
    assert type(plain) is not type(fused)
    for training in (True, True, False):
        code, points = (torch.randn(each).double().requires_grad_() for each in (code_shape, points_shape))
        results = []
        for form in (fused, plain):
            form.train(training).zero_grad()
            code.grad = points.grad = None
            output = form(code, points)
            (output * torch.arange(output.numel()).view(output.shape).cos()).mean().backward()
            torch.optim.SGD(form.parameters(), lr=0.5).step()
            results.append((output, code.grad, points.grad))
        torch.testing.assert_close(*results)
        ours, theirs = (
            {key: value for key, value in form.state_dict().items() if value.ndim}  # Not counts of batches
            for form in (plain_form(fused), plain)
        )
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(("batch", "hidden"), [(5, (7, 6, 4)), (1, (7, 6)), (3, (4,))])
@pytest.mark.parametrize("options", [{}, {"norm": False, "tanh": False, "out": 5}])
@pytest.mark.parametrize("own_points", [False, True])
@pytest.mark.parametrize("own_codes", [False, True])
def test_folding_equals_the_plain_form_in_outputs_gradients_and_statistics(
    route, batch, hidden, options, own_points, own_codes
):
    assert_equals_its_plain_form(
        scrambled(Folding(PATCHES, CODE, 2, hidden, **options)),
        (batch, PATCHES, CODE) if own_codes else (batch, CODE),
        (batch, PATCHES, COUNT, 2) if own_points else (PATCHES, 2, COUNT),
    )


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("attention", [True, False])
@pytest.mark.parametrize("own_points", [False, True])
def test_attentional_folding_equals_the_papers_equations(route, batch, attention, own_points):
    assert_equals_its_plain_form(
        scrambled(AttentionalFolding(PATCHES, CODE, 2, 8, 3, (7,), attention)),
        (batch, CODE),
        (batch, PATCHES, COUNT, 2) if own_points else (PATCHES, 2, COUNT),
    )


def kept_values(layer, *inputs):
    sizes = {}

    def note(tensor):
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes() // tensor.itemsize
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        layer(*inputs)
    return sum(sizes.values())


def test_a_large_layer_keeps_no_first_features_and_the_others_once():
    pairs, layer = 16 * 4 * 256, Folding(4, CODE, 2, (256, 64, 64))
    assert 2 * 64 * pairs < kept_values(layer, torch.randn(16, CODE), torch.rand(4, 2, 256)) < 3 * 64 * pairs


def test_a_large_layer_trains_in_mixed_precision_and_under_torch_func():
    layer, points = Folding(4, CODE, 2, (256, 64, 64)), torch.rand(4, 2, 256)
    code = torch.randn(16, CODE, requires_grad=True)
    exact = layer(code, points)
    with torch.autocast("cpu"):
        torch.testing.assert_close(layer(code, points).float(), exact, atol=0.1, rtol=0)
    (expected,) = torch.autograd.grad(layer.eval()(code, points).mean(), code)
    torch.testing.assert_close(torch.func.grad(lambda given: layer(given, points).mean())(code), expected)
