import io

import pytest
import torch
from torch import nn

from pcgen.tasks.muon import orthogonalised
from pcgen.tasks.optimisation import Muon

SETTINGS = {"lr": 0.01, "weight_decay": 0.5}


def descend(optimizer, parameters, steps):
    """Gradients that follow from the step and the parameter's size alone."""
    for step in steps:
        for each in parameters:
            each.grad = torch.randn(each.shape, generator=torch.Generator().manual_seed(step))
        optimizer.step()


def twins(*shapes):
    starts = [torch.randn(shape, generator=torch.Generator().manual_seed(9)) / 10 for shape in shapes]
    return ([nn.Parameter(each.clone()) for each in starts] for _ in range(2))


@pytest.mark.parametrize("shape", [(64, 96), (96, 64)])
def test_a_matrix_comes_near_the_orthogonal_factor_of_its_svd(shape):
    matrices = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    matrices[1] *= 1e-6
    u, _, vh = torch.linalg.svd(matrices, full_matrices=False)
    assert (u.mT @ orthogonalised(matrices) @ vh.mT - torch.eye(64)).abs().max() < 0.35


def test_matrices_move_as_under_torchs_muon():
    ours, theirs = twins((64, 80), (80, 64), (64, 80))
    descend(Muon(**SETTINGS)([ours, []]), ours, range(3))
    descend(torch.optim.Muon(theirs, **SETTINGS, adjust_lr_fn="match_rms_adamw"), theirs, range(3))
    torch.testing.assert_close(ours, theirs, atol=5e-4, rtol=0)  # Its bfloat16; the steps come to 2e-2.


def test_a_convolution_moves_as_the_matrix_of_its_output_channels():
    (kernels,), (matrix,) = twins((32, 8, 3, 3))
    kernels.data = kernels.data.contiguous(memory_format=torch.channels_last)
    matrix.data = matrix.data.flatten(1)
    descend(Muon(**SETTINGS)([[kernels]]), [kernels], range(3))
    descend(torch.optim.Muon([matrix], **SETTINGS, adjust_lr_fn="match_rms_adamw"), [matrix], range(3))
    torch.testing.assert_close(kernels.flatten(1), matrix, atol=5e-4, rtol=0)


def test_thin_matrices_and_vectors_move_as_under_adamw():
    ours, theirs = twins((3, 128), (128,), (64, 3, 3, 3), ())
    descend(Muon(**SETTINGS)([ours, []]), ours, range(3))
    descend(torch.optim.AdamW(theirs, **SETTINGS), theirs, range(3))
    torch.testing.assert_close(ours, theirs)


def test_a_stack_moves_as_its_matrices_would_alone():
    (stack,), _ = twins((2, 64, 64))
    alone = [nn.Parameter(each.clone()) for each in stack.detach()]
    descend(Muon()([[stack]]), [stack], [0])
    for each, gradient in zip(alone, stack.grad, strict=True):
        each.grad = gradient
        Muon()([[each]]).step()
    torch.testing.assert_close(list(stack), alone)


def test_it_goes_on_exactly_from_a_saved_state():
    straight, resumed = twins((64, 64), (5,))
    descend(Muon()([straight]), straight, range(4))
    first, second, file = Muon()([resumed]), Muon()([resumed]), io.BytesIO()
    descend(first, resumed, range(2))
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    descend(second, resumed, range(2, 4))
    torch.testing.assert_close(straight, resumed, atol=0, rtol=0)
