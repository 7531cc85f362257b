"""approxmatch and the Sinkhorn divergence against dense references, on every back end."""

import sys

import pytest
import torch

from pcgen.ops import approxmatch, gaussian, keops, sinkhorn_divergence

with pytest.MonkeyPatch.context() as patch:
    patch.setitem(
        sys.modules, "pykeops", None
    )  # Only `keops` may import it, after choosing its cache folder.
    import geomloss


def dense_approxmatch(a, b):
    distances = (a[:, None] - b[None]).norm(dim=2)
    left, right, plan = a.new_ones(len(a)), b.new_ones(len(b)), 0
    for level in range(7, -2, -1):
        kernel = torch.exp(-(4.0**level) * distances.detach() ** 2)
        left_ratio = left / (kernel @ right + 1e-9)
        demand = right * (kernel.T @ left_ratio)
        right_ratio = right * (right / (demand + 1e-9)).clamp_max(1)
        addition = left_ratio[:, None] * kernel * right_ratio
        plan = plan + addition
        left, right = (left - addition.sum(1)).clamp_min(0), (right - demand).clamp_min(0)
    return (plan * distances).sum() / len(a)


REFERENCES = {approxmatch: dense_approxmatch, sinkhorn_divergence: geomloss.SamplesLoss(backend="tensorized")}


def mixed_batch(size_a, size_b, dtype):
    """Similar clouds, a blob against a shape, flat clouds, wide ones, and ones narrower than the blur."""
    generator = torch.Generator().manual_seed(size_a)
    a, b = (torch.rand(5, size, 3, generator=generator, dtype=dtype) - 0.5 for size in (size_a, size_b))
    a[1] *= 0.03
    for cloud in a, b:
        cloud[2, :, 2] = 0
        cloud[3] *= 3
        cloud[4] *= 0.02
    return a, b


def check_against_reference(distance, size_a, size_b, dtype=torch.float32, device="cpu"):
    clouds = mixed_batch(size_a, size_b, dtype)
    ours = [cloud.to(device, copy=True).requires_grad_() for cloud in clouds]
    theirs = [cloud.double().requires_grad_() for cloud in clouds]
    found = distance(*ours)
    expected = torch.stack([REFERENCES[distance](a, b) for a, b in zip(*theirs, strict=True)])
    torch.testing.assert_close(found.cpu().double(), expected, rtol=1e-4, atol=1e-8)
    torch.testing.assert_close(distance(*(cloud.detach() for cloud in ours)), found)
    weights = torch.arange(1.0, 6.0)
    (found.cpu() * weights).sum().backward()
    (expected * weights).sum().backward()
    for cloud, twin in zip(ours, theirs, strict=True):
        error = (cloud.grad.cpu() - twin.grad).norm(dim=(1, 2)) / twin.grad.norm(dim=(1, 2))
        assert error.max() < 2e-3


@pytest.mark.filterwarnings("ignore:approxmatch left")
@pytest.mark.parametrize("distance", REFERENCES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("size", [1, 5, 33, 400])
def test_values_and_gradients(distance, dtype, size):
    check_against_reference(distance, size, size, dtype)


@pytest.mark.parametrize("sizes", [(1, 40), (150, 70)])
def test_sinkhorn_takes_unequal_sizes(sizes):
    check_against_reference(sinkhorn_divergence, *sizes)


@pytest.mark.parametrize("scale", [1e-6, 1e3, 1e8])
def test_sinkhorn_far_from_unit_scale(scale):
    a, b = (scale * cloud[0] for cloud in mixed_batch(60, 50, torch.float64))
    expected = REFERENCES[sinkhorn_divergence](a, b).item()
    assert sinkhorn_divergence(a[None].float(), b[None].float()).item() == pytest.approx(expected, 1e-3, 1e-9)


def test_approxmatch_warns_when_mass_is_out_of_reach():
    a, b = mixed_batch(20, 20, torch.float32)
    with pytest.warns(RuntimeWarning, match="unit size"):
        scores = approxmatch(torch.cat([1000 * a[:1], a]), torch.cat([1000 * b[:1], b]))
    assert scores.isnan().tolist() == [True] + [False] * len(a)


@pytest.mark.parametrize("distance", REFERENCES)
def test_overflow_never_becomes_a_finite_score(distance):
    a, b = mixed_batch(20, 20, torch.float32)
    assert distance(1e25 * a, 1e25 * b).isnan().all()


def use_on_cpu(monkeypatch, back_end):
    monkeypatch.setattr(gaussian, "_with_numba", lambda *arguments: back_end(*arguments[:5]))


@pytest.mark.parametrize("distance", REFERENCES)
def test_torch_back_end(distance, monkeypatch):
    use_on_cpu(monkeypatch, gaussian._with_torch)
    monkeypatch.setattr(gaussian, "PAIRS_PER_CHUNK", 10_000)
    check_against_reference(distance, 70, 70)


@pytest.mark.slow
@pytest.mark.parametrize(("distance", "size_b"), [(approxmatch, 70), (sinkhorn_divergence, 50)])
def test_keops_back_end(distance, size_b, monkeypatch):
    if not keops.available(torch.device("cpu")):
        pytest.skip("KeOps cannot compile here")
    use_on_cpu(monkeypatch, gaussian._with_keops)
    check_against_reference(distance, 70, size_b)


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:approxmatch left")
@pytest.mark.parametrize("distance", REFERENCES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("size", [1, 400])
@pytest.mark.parametrize("with_keops", [True, False])
def test_cuda(distance, dtype, size, with_keops, monkeypatch):
    if not with_keops:
        monkeypatch.setattr(keops, "available", lambda device: False)
    elif not keops.available(torch.device("cuda", 0)):
        pytest.skip("KeOps cannot compile here")
    check_against_reference(distance, size, size, dtype, "cuda")
