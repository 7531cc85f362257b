"""The folding layers against their plain forms."""

import pytest
import torch

from benchmarks.textbook import plain_form
from pcgen.nn.attentional_folding import AttentionalFolding
from pcgen.nn.folding import Folding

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
