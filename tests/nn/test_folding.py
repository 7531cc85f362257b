"""The folding layers and whole decoders, against their plain forms."""

import pytest
import torch

import pcgen
from benchmarks import decoders
from benchmarks.textbook import plain_form, textbook_model
from pcgen.nn.attentional_folding import AttentionalFolding
from pcgen.nn.folding import Folding
from tests.support import FROZEN_ENCODER, small_arguments

PATCHES, CODE, COUNT = 3, 6, 9


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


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
    batch, hidden, options, own_points, own_codes
):
    assert_equals_its_plain_form(
        scrambled(Folding(PATCHES, CODE, 2, hidden, **options)),
        (batch, PATCHES, CODE) if own_codes else (batch, CODE),
        (batch, PATCHES, COUNT, 2) if own_points else (PATCHES, 2, COUNT),
    )


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("attention", [True, False])
@pytest.mark.parametrize("own_points", [False, True])
def test_attentional_folding_equals_the_papers_equations(batch, attention, own_points):
    assert_equals_its_plain_form(
        scrambled(AttentionalFolding(PATCHES, CODE, 2, 8, 3, (7,), attention)),
        (batch, CODE),
        (batch, PATCHES, COUNT, 2) if own_points else (PATCHES, 2, COUNT),
    )


@pytest.mark.parametrize("label", decoders.DECODERS)
def test_the_benchmarks_two_forms_compute_the_same_function(label):
    name, arguments = decoders.DECODERS[label]
    forms = decoders.both_forms(name, 3, **arguments | small_arguments(name))
    plain, ours = (form.double() for form in forms.values())
    assert not any(isinstance(part, Folding | AttentionalFolding) for part in plain.modules())
    torch.testing.assert_close(decoders.stepper(ours, 100)(), decoders.stepper(plain, 100)())
    torch.testing.assert_close(ours.encoder.codes.grad, plain.encoder.codes.grad)


def test_the_benchmark_counts_the_arithmetic_of_both_passes():
    forms = decoders.both_forms(
        "atlasnet", 4, encoder={"name": "pointnet", "width": 30}, patches=1, hidden=[8]
    )
    assert decoders.arithmetic(forms["plain"]) == 3 * 2 * (4 * decoders.POINTS) * (32 * 8 + 8 * 3)


@pytest.mark.parametrize("encoder", [FROZEN_ENCODER["model"]["encoder"], {"name": "pointnet", "width": 16}])
@pytest.mark.parametrize("training", [True, False])
def test_lshap_equals_the_textbook_network(encoder, training):
    model = pcgen.create_model("lshap", encoder=encoder, primitives=3, hidden=(9, 8)).double()
    inputs = pcgen.Inputs(torch.rand(4, 3, 64, 64).double(), torch.rand(4, 30, 3).double(), num_points=60)
    results = []
    for form in (textbook_model(model), model):
        torch.manual_seed(0)
        results.append(form.train(training)(inputs).points)
    torch.testing.assert_close(*results)
