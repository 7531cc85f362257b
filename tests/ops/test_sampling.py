import pytest
import torch
from torch.utils.data import DataLoader

from pcgen import ops


@pytest.fixture(
    params=[
        "numba",
        pytest.param("triton", marks=pytest.mark.slow),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ]
)
def device(request):
    if request.param == "triton":
        request.getfixturevalue("interpreted_triton")
    return "cuda" if request.param == "cuda" else "cpu"


def normal(*shape):
    return torch.randn(*shape, 3, generator=torch.Generator().manual_seed(0))


def check_sample(points, n):
    """Every pick is as far as any from those before it, which allows for ties."""
    chosen = ops.farthest_point_sample(points, n)
    assert (chosen.shape, chosen.dtype, chosen.device) == ((len(points), n), torch.int64, points.device)
    for cloud, picks in zip(points.detach().cpu().double(), chosen.tolist(), strict=True):
        assert picks[0] == 0 and len(set(picks)) == n
        gaps = torch.full((len(cloud),), torch.inf)
        for pick in picks:
            assert gaps[pick] >= gaps.max() * (1 - 1e-6)
            gaps = gaps.minimum((cloud - cloud[pick]).norm(dim=1))


@pytest.mark.parametrize(
    ("batch", "size", "n"), [(2, 1, 1), (2, 17, 17), (1, 700, 700), (2, 8192, 50), (3, 9000, 200)]
)
def test_each_pick_is_the_farthest(device, batch, size, n):
    check_sample(normal(batch, size).to(device), n)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(torch.zeros_like, id="identical"),
        pytest.param(torch.round, id="repeated"),
        pytest.param(lambda points: points * torch.tensor([1, 1, 0]), id="flat"),
        pytest.param(lambda points: points.sign() + points * 1e-3, id="clustered"),
        pytest.param(lambda points: points.double() * 1e-3 + 5_000_000.123, id="far"),
        pytest.param(lambda points: (points * 300).half(), id="float16"),
        pytest.param(torch.Tensor.bfloat16, id="bfloat16"),
        pytest.param(lambda points: points.mT.contiguous().mT.requires_grad_(), id="non-contiguous"),
    ],
)
def test_awkward_clouds(device, change):
    check_sample(change(normal(1, 1100).to(device)), 600)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 3e38])
@pytest.mark.parametrize("spoilt", [0, 333, slice(None, None, 2), slice(None)])
def test_non_finite_points_never_repeat_an_index(device, value, spoilt):
    points = normal(1, 900).to(device)
    points[0, spoilt] = value
    assert sorted(ops.farthest_point_sample(points, 900)[0].tolist()) == list(range(900))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_in_a_forked_worker_after_use_in_the_parent():
    points = normal(4, 5000)
    expected = ops.farthest_point_sample(points, 50)

    def sample(batch):
        torch.set_num_threads(2)
        return ops.farthest_point_sample(batch[0], 50)

    loader = DataLoader(
        [points], num_workers=1, collate_fn=sample, multiprocessing_context="fork", timeout=60
    )
    assert torch.equal(next(iter(loader)), expected)
