"""What all three earth mover's distances promise about awkward input."""

import re

import pytest
import torch

from pcgen.ops import approxmatch, earth_movers_distance, sinkhorn_divergence


@pytest.fixture(params=[earth_movers_distance, approxmatch, sinkhorn_divergence])
def distance(request):
    return request.param


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def clouds(request):
    return torch.rand(2, 3, 50, 3, generator=torch.Generator().manual_seed(0)).to(request.param).unbind()


def test_a_pair_scores_the_same_in_any_batch(distance, clouds):
    a, b = (cloud * cloud.new_tensor([1, 0.01, 7])[:, None, None] for cloud in clouds)
    alone = torch.cat([distance(x[None], y[None]) for x, y in zip(a, b, strict=True)])
    assert alone.device == a.device
    torch.testing.assert_close(distance(a, b), alone, rtol=1e-5, atol=1e-9)


def test_non_contiguous(distance, clouds):
    a, b = clouds
    found = distance(a.mT.contiguous().mT, b[:1].expand(3, -1, -1))
    torch.testing.assert_close(found, distance(a, b[:1].repeat(3, 1, 1)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_are_scored_in_float32(distance, clouds, dtype):
    a, b = (cloud.to(dtype).requires_grad_() for cloud in clouds)
    found = distance(a, b)
    torch.testing.assert_close(found, distance(a.float(), b.float()))
    found.sum().backward()
    assert a.grad.isfinite().all()


def test_float64_and_mixed_types(distance, clouds):
    a, b = clouds
    torch.testing.assert_close(distance(a.double(), b), distance(a, b).double(), rtol=1e-4, atol=0)


def test_autocast_changes_nothing(distance, clouds):
    with torch.autocast(clouds[0].device.type, dtype=torch.bfloat16):
        found = distance(*clouds)
    torch.testing.assert_close(found, distance(*clouds))


@pytest.mark.parametrize(("dtype", "offset"), [(torch.float64, 5_000_000.123), (torch.float32, 4096.0)])
def test_far_from_the_origin(distance, clouds, dtype, offset):
    a, b = (cloud.to(dtype) + offset for cloud in clouds)
    torch.testing.assert_close(distance(a, b), distance(a - offset, b - offset), rtol=1e-5, atol=0)


@pytest.mark.parametrize("distinct", [1, 5, 50])
def test_identical_and_repeated_points(distance, clouds, distinct):
    a = clouds[0][:, :distinct].repeat(1, 50 // distinct, 1).requires_grad_()
    b = a.detach().flip(1).requires_grad_()
    found = distance(a, b)
    found.sum().backward()
    assert found.abs().max() < (1e-3 if distance is approxmatch else 1e-8)
    assert a.grad.isfinite().all() and b.grad.isfinite().all()


@pytest.mark.parametrize("poison", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("side", [0, 1])
def test_a_non_finite_point_spoils_only_its_pair(distance, clouds, poison, side):
    expected = distance(*clouds)
    expected[1] = torch.nan
    clouds[side][1, 7, 2] = poison
    torch.testing.assert_close(distance(*clouds), expected, equal_nan=True)


def test_gradient_mode_is_left_alone(distance, clouds):
    with torch.inference_mode():
        distance(*clouds)
        assert not torch.is_grad_enabled()


def test_inside_a_compiled_function(distance, clouds):
    torch.testing.assert_close(torch.compile(distance, backend="eager")(*clouds), distance(*clouds))


@pytest.mark.parametrize(
    "shapes",
    [
        ((2, 0, 3), (2, 0, 3)),
        ((0, 8, 3), (0, 8, 3)),
        ((2, 3, 8), (2, 3, 8)),
        ((2, 8, 3), (1, 8, 3)),
        ((8, 3), (8, 3)),
    ],
)
def test_bad_shapes_are_named(distance, shapes):
    with pytest.raises(ValueError, match=re.escape(f"{shapes[0]} and {shapes[1]}")):
        distance(*map(torch.zeros, shapes))


@pytest.mark.parametrize("matching", [earth_movers_distance, approxmatch])
def test_unequal_sizes_point_to_sinkhorn(matching):
    with pytest.raises(ValueError, match=r"\(1, 8, 3\) and \(1, 9, 3\); sinkhorn_divergence"):
        matching(torch.zeros(1, 8, 3), torch.zeros(1, 9, 3))
