import pytest
import torch

import pcgen
from benchmarks.textbook import PlainFolding, PlainLShap
from pcgen.nn import Folding, sample_square
from tests.support import FROZEN_ENCODER


@pytest.mark.parametrize(("batch", "hidden"), [(5, (7, 6, 4)), (1, (7, 6)), (3, (4,))])
def test_folding_equals_the_plain_form_in_outputs_gradients_and_statistics(batch, hidden):
    torch.manual_seed(0)
    fused = Folding(patches=3, code_width=6, point_width=2, hidden=hidden).double()
    for parameter in fused.parameters():
        parameter.data.normal_()
    plain = PlainFolding(fused)
    for training in (True, True, False):  # Evaluation shows that the running statistics agree.
        code = torch.randn(batch, 6, dtype=torch.float64, requires_grad=True)
        points = torch.rand(3, 2, 9, dtype=torch.float64, requires_grad=True)
        cotangent, results = torch.randn(batch, 3, 9, 3, dtype=torch.float64), []
        for form in (fused, plain):
            form.train(training).zero_grad()
            output = form(code, points)
            results.append(
                (output, *torch.autograd.grad(output, (code, points), cotangent, retain_graph=True))
            )
            output.backward(cotangent)
        torch.testing.assert_close(*results)

        for patch, mlp in enumerate(plain.patches):
            first = torch.cat([fused.code_weight.grad, fused.point_weight.grad], 2)
            for ours, layer in zip(
                [first, *(weight.grad for weight in fused.rest.weights)], mlp[::3], strict=True
            ):
                torch.testing.assert_close(ours[patch], layer.weight.grad[..., 0])
            for ours, theirs in zip([fused.norm, *fused.rest.norms], mlp[1:-1:3], strict=True):
                torch.testing.assert_close(ours.running_mean.view(3, -1)[patch], theirs.running_mean)
                torch.testing.assert_close(ours.running_var.view(3, -1)[patch], theirs.running_var)
                torch.testing.assert_close(ours.weight.grad.view(3, -1)[patch], theirs.weight.grad)


@pytest.mark.parametrize("training", [True, False])
def test_lshap_equals_the_textbook_network(training):
    model = pcgen.create_model("lshap", **FROZEN_ENCODER["model"], primitives=3, hidden=(9, 8)).double()
    plain, image = PlainLShap(model).train(training), torch.rand(4, 3, 64, 64, dtype=torch.float64)
    torch.manual_seed(0)
    ours = model.train(training)(pcgen.Inputs(image, num_points=60)).points
    torch.manual_seed(0)
    torch.testing.assert_close(ours, plain(image, 60))


def test_the_evaluation_lattice_covers_the_square_evenly():
    lattice = sample_square(1, 64, random=False, like=torch.empty(0))[0].T
    assert 0 < lattice.min() < lattice.max() < 1
    assert torch.pdist(lattice).min() > 0.6 / 8  # A regular 8 x 8 grid has 1/8; random points about 1/80.
