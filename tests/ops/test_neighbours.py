"""knn, nearest_neighbours, ball_query and Chamfer against the full distance matrix, on every back end."""

import pytest
import torch
from torch.testing import assert_close

from pcgen import ops
from pcgen.ops import cuda, distances, keops, neighbours
from pcgen.ops.search import backend_for, with_keops, with_torch, with_triton

KINDS = ["normal", "flat", "line", "clustered", "outlier", "lattice", "identical", "scales"]


def cloud(kind, batch, size, seed, dimension=3):
    random = torch.Generator().manual_seed(seed)
    points = torch.randn(batch, size, dimension, generator=random)
    match kind:
        case "flat":
            points[..., 2] = 0.5
        case "line":
            points[..., :2] = 0
        case "clustered":
            points = points * 1e-3 + torch.randint(2, points.shape, generator=random)
        case "outlier":
            points[:, -1] = 1e6
        case "lattice":
            points = points.round()
        case "identical":
            points[:] = 0.25
        case "scales":
            points *= torch.logspace(-12, 12, size)[:, None]
    return points


def matrix(a, b):
    return (a.double()[:, :, None] - b.double()[:, None]).norm(dim=3)


def plain_chamfer(a, b, squared=True, one_way=False):
    pairs = matrix(a, b) ** (2 if squared else 1)
    return pairs.min(2).values.mean(1) + (0 if one_way else pairs.min(1).values.mean(1))


def assert_near(found, expected):
    assert_close(found.double(), expected.double(), rtol=1e-5, atol=0)


def assert_same_gradients(found, expected, clouds):
    weights = torch.linspace(1, 2, found.numel(), device=found.device).view(found.shape)
    ours, theirs = (torch.autograd.grad((value * weights).sum(), clouds) for value in (found, expected))
    assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


ON_A_GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "keops")]


@pytest.fixture(params=["numba", "torch", "triton", *ON_A_GPU])
def device(request, monkeypatch):
    if request.param == "triton":
        request.getfixturevalue("interpreted_triton")
    if request.param == "keops":
        monkeypatch.setattr(cuda, "available", lambda device: False)
    if request.param == "torch":
        monkeypatch.setattr(neighbours, "backend_for", lambda device: with_torch)
        monkeypatch.setattr(neighbours, "distances_to", distances.torch_distances)
        monkeypatch.setattr(with_torch, "PAIRS_PER_CHUNK", 50_000)
    return "cuda" if request.param in ("cuda", "keops") else "cpu"


def check_knn(query, points, k):
    found, pairs = ops.knn(query, points, k), matrix(query, points)
    assert found.indices.dtype == torch.int64
    assert_near(found.distances, pairs.topk(k, largest=False).values)
    assert_near(found.distances, pairs.gather(2, found.indices))
    assert (found.indices.sort().values.diff() > 0).all()


def check_ball_query(query, points, radius, k):
    found, pairs = ops.ball_query(query, points, radius, k), matrix(query, points)
    assert found.shape == (*query.shape[:2], k)
    for group, row in zip(found.flatten(0, 1).tolist(), pairs.flatten(0, 1).cpu(), strict=True):
        inside = (row < radius).nonzero().flatten().tolist()[:k] or [int(row.argmin())]
        assert group == inside + inside[:1] * (k - len(inside))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n", "m", "k"), [(1, 1, 1), (1, 40, 5), (40, 1, 1), (17, 33, 33), (300, 700, 1), (500, 333, 5)]
)
def test_knn(device, kind, n, m, k):
    check_knn(cloud(kind, 2, n, 0).to(device), cloud(kind, 2, m, 1).to(device), k)


@pytest.mark.parametrize("dimension", [1, 2, 4, 64, 200])
def test_knn_in_any_dimension(device, dimension):
    query, points = (
        cloud("normal", 2, size, size, dimension).to(device).requires_grad_() for size in (270, 51)
    )
    check_knn(query, points, 5)
    expected = matrix(query, points).topk(5, largest=False).values
    assert_same_gradients(ops.knn(query, points, 5).distances, expected, (query, points))


@pytest.mark.parametrize("seed", range(24))
def test_nearest_neighbours_between_unlike_clouds(device, seed):
    batch, n, m = (
        int(torch.randint(1, top, (), generator=torch.Generator().manual_seed(seed + top)))
        for top in (10, 400, 401)
    )
    a, b = (
        cloud(KINDS[seed % 8], batch, n, seed).to(device),
        cloud(KINDS[seed // 3], batch, m, seed + 99).to(device),
    )
    for found, pairs in zip(ops.nearest_neighbours(a, b), (matrix(a, b), matrix(b, a)), strict=True):
        assert_near(found.distances, pairs.min(2).values)
        assert_near(found.distances, pairs.gather(2, found.indices[..., None])[..., 0])
    assert_near(ops.chamfer_distance(a, b), plain_chamfer(a, b))


@pytest.mark.parametrize("kind", ["normal", "clustered"])
def test_clouds_large_enough_to_share_between_threads(kind):
    from scipy.spatial import cKDTree

    a, b = cloud(kind, 2, 70_001, 0).requires_grad_(), cloud(kind, 2, 5003, 1).requires_grad_()
    there, back = ops.nearest_neighbours(a, b)
    for found, query, points in ((there, a, b), (back, b, a)):
        for item in range(2):
            expected, _ = cKDTree(points[item].detach()).query(query[item].detach())
            assert_near(found.distances[item], torch.from_numpy(expected))
    assert_same_gradients(back.distances, (b - ops.group_points(a, back.indices)).norm(dim=2), (a, b))


@pytest.mark.parametrize(
    ("n", "m", "radius", "k"),
    [(70, 400, 0.5, 5), (70, 400, 1.5, 32), (9, 5, 99, 5), (1, 50, 1, 1), (30, 60, 1e-4, 5)],
)
def test_ball_query(device, n, m, radius, k):
    check_ball_query(cloud("normal", 2, n, 0).to(device), cloud("normal", 2, m, 1).to(device), radius, k)


def test_a_ball_leaves_out_its_boundary(device):
    points = torch.tensor([[[1.0, 0, 0], [0, 0.5, 0]]], device=device)
    assert ops.ball_query(torch.zeros_like(points), points, 1.0, 2).tolist() == [[[1, 1], [1, 1]]]


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize("one_way", [True, False])
def test_chamfer(device, squared, one_way):
    a, b = (cloud("normal", 3, size, size).to(device).requires_grad_() for size in (200, 77))
    found, expected = (
        f(a, b, squared=squared, one_way=one_way) for f in (ops.chamfer_distance, plain_chamfer)
    )
    assert_near(found, expected)
    assert_same_gradients(found, expected, (a, b))


@pytest.mark.parametrize("moving", [0, 1])
def test_chamfer_with_one_cloud_fixed(device, moving):
    clouds = [cloud("normal", 2, 50, side).to(device).requires_grad_(side == moving) for side in (0, 1)]
    assert_same_gradients(ops.chamfer_distance(*clouds), plain_chamfer(*clouds), clouds[moving])


@pytest.mark.parametrize("options", [{}, {"squared": False}, {"one_way": True}])
def test_chamfer_ignores_padding(device, options):
    a, b = cloud("normal", 3, 60, 0).to(device), cloud("normal", 3, 90, 1).to(device)
    a_lengths, b_lengths = torch.tensor([60, 1, 33]), torch.tensor([5, 90, 41], device=device)
    for item in range(3):
        a[item, a_lengths[item] :], b[item, b_lengths[item] :] = torch.nan, 0
    a.requires_grad_(), b.requires_grad_()
    found = ops.chamfer_distance(a, b, a_lengths=a_lengths, b_lengths=b_lengths, **options)
    parts = [
        plain_chamfer(a[i, None, : a_lengths[i]], b[i, None, : b_lengths[i]], **options) for i in range(3)
    ]
    assert_near(found, torch.cat(parts))
    assert_same_gradients(found, torch.cat(parts), (a, b))


@pytest.mark.parametrize("squared", [True, False])
def test_second_derivatives(device, squared):
    clouds = [cloud("normal", 1, size, size).double().to(device).requires_grad_() for size in (4, 5)]
    assert torch.autograd.gradgradcheck(
        lambda a, b: ops.chamfer_distance(a, b, squared=squared), clouds, nondet_tol=1e-12
    )


@pytest.mark.parametrize("squared", [True, False])
def test_a_gradient_penalty_in_float32(device, squared):
    clouds = [cloud("normal", 2, size, size).to(device).requires_grad_() for size in (40, 150)]

    def slopes(chamfer):
        return torch.autograd.grad(chamfer(*clouds, squared=squared).sum(), clouds[0], create_graph=True)[0]

    assert_same_gradients(slopes(ops.chamfer_distance), slopes(plain_chamfer), clouds)


def test_gradients_repeat_exactly_on_request(device, monkeypatch):
    a, b = cloud("normal", 2, 5, 0).to(device).requires_grad_(), cloud("normal", 2, 900, 1).to(device)
    ops.chamfer_distance(a, b)  # Any trial of the kernels is now over.
    if cuda.serves(a):  # The interpreter's atomic additions would repeat by luck.
        monkeypatch.delattr("pcgen.ops.cuda.chamfer._backward")
    torch.use_deterministic_algorithms(True)
    try:
        first, *others = (torch.autograd.grad(ops.chamfer_distance(a, b).sum(), a)[0] for _ in range(3))
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(first, each) for each in others)
    assert_close(first, torch.autograd.grad(plain_chamfer(a, b).sum(), a)[0])


def test_group_points(device):
    features = cloud("normal", 2, 9, 0, dimension=5).to(device).requires_grad_()
    indices = torch.randint(9, (2, 4, 3), generator=torch.Generator().manual_seed(0)).to(device)
    found, expected = (
        ops.group_points(features, indices),
        torch.stack([features[i][indices[i]] for i in (0, 1)]),
    )
    assert_close(found, expected)
    assert_same_gradients(found, expected, features)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_precisions(device, dtype):
    a, b = (
        300 * cloud("normal", 2, size, size).to(device, dtype) for size in (90, 70)
    )  # Squares overflow halves.
    check_knn(a, b, 5)
    check_knn(a, b.float(), 1)
    found = ops.chamfer_distance(a.requires_grad_(), b)
    assert found.dtype == torch.promote_types(dtype, torch.float32)
    assert_near(found, plain_chamfer(a, b))
    assert_close(*(torch.autograd.grad(value.sum(), a) for value in (found, plain_chamfer(a, b))))


def test_autocast_and_non_contiguous_clouds(device):
    a, b = (
        cloud("normal", 2, 3, 0, dimension=80).to(device).mT,
        cloud("normal", 1, 140, 1).to(device)[:, ::2].expand(2, -1, -1),
    )
    with torch.autocast(device, dtype=torch.bfloat16):
        found = ops.chamfer_distance(a.requires_grad_(), b)
        check_knn(a, b, 5)
        check_ball_query(a, b, 0.7, 5)
    assert_near(found, plain_chamfer(a, b))
    assert_same_gradients(found, plain_chamfer(a, b), a)


@pytest.mark.parametrize(("dtype", "spread"), [(torch.float64, 1e-3), (torch.float32, 10)])
def test_far_from_the_origin(device, dtype, spread):
    a, b = (cloud("normal", 2, 200, seed).to(device, dtype) * spread + 5_000_000.123 for seed in (0, 1))
    check_knn(a, b, 5)
    assert_near(ops.chamfer_distance(a, b), plain_chamfer(a, b))


@pytest.mark.parametrize("kind", ["normal", "lattice", "identical"])
def test_coinciding_points_have_zero_gradient(device, kind):
    a = cloud(kind, 2, 100, 0).to(device).requires_grad_()
    total = ops.chamfer_distance(a, a.detach(), squared=False).sum() + ops.knn(a, a, 1).distances.sum()
    assert total == 0
    assert (torch.autograd.grad(total, a)[0] == 0).all()


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("spoilt", [(0, 0), (57, 1), slice(None)])
@pytest.mark.parametrize("side", [0, 1])
def test_non_finite_points_spoil_their_own_score_only(device, value, spoilt, side):
    a, b = clouds = [cloud("normal", 2, 100, seed).to(device) for seed in (0, 1)]
    clouds[side][0][spoilt] = value
    a.requires_grad_()
    scores = [ops.chamfer_distance(a, b), ops.chamfer_distance(a, b, one_way=True, squared=False)]
    scores += [
        found.distances.flatten(1).mean(1) for found in (*ops.nearest_neighbours(a, b), ops.knn(a, b, 5))
    ]
    assert [score.isfinite().tolist() for score in scores] == [[False, True]] * 5
    assert torch.autograd.grad(sum(scores).sum(), a)[0][1].isfinite().all()
    for indices in (ops.knn(a, b, 5).indices, ops.ball_query(a, b, 0.5, 5)):
        assert 0 <= indices.min() <= indices.max() < 100


def test_inside_torch_compile(device):
    a, b = (cloud("normal", 2, 50, seed).to(device) for seed in (0, 1))
    compiled = torch.compile(lambda a, b: ops.chamfer_distance(2 * a, b) + 1, backend="eager")
    assert_near(compiled(a, b), plain_chamfer(2 * a, b) + 1)


def test_keops_formulas_on_its_cpu_back_end(monkeypatch):
    if not keops.available(torch.device("cpu")):
        pytest.skip("KeOps cannot compile here")
    monkeypatch.setattr(neighbours, "backend_for", lambda device: with_keops)
    for n, m in ((70, 90), (1, 9), (9, 5)):
        a, b = cloud("normal", 2, n, 0), cloud("normal", 2, m, 1)
        check_knn(a, b, 5)
        check_ball_query(a, b, 0.8, 5)
        assert_near(ops.chamfer_distance(a, b), plain_chamfer(a, b))
        assert_near(ops.chamfer_distance(a[:1], b[:1, :1]), plain_chamfer(a[:1], b[:1, :1]))
    b[0, 2] = torch.nan
    assert ops.chamfer_distance(a, b, one_way=True).isnan().tolist() == [True, False]
    assert ops.ball_query(a, b, 0.8, 5).min() >= 0


@pytest.mark.gpu
def test_cuda_uses_triton_and_keops():
    gpu = torch.device("cuda", 0)
    assert (backend_for(gpu), with_triton.general(gpu)) == (with_triton, with_keops)


@pytest.mark.gpu
@pytest.mark.parametrize("padded", [False, True])
def test_cuda_chamfer_needs_no_matrix_and_reads_nothing_back(padded):
    a, b = (cloud("normal", 2, 50_000, seed) for seed in (0, 1))
    lengths = torch.tensor([50_000, 777]) if padded else None
    expected = ops.chamfer_distance(a, b, b_lengths=lengths)
    a, b, lengths = a.cuda().requires_grad_(), b.cuda(), lengths.cuda() if padded else None
    ops.chamfer_distance(a, b)  # The first use probes the back end.
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = ops.chamfer_distance(a, b, b_lengths=lengths)
        found.sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.cuda.max_memory_allocated() - held < 50e6
    assert_near(found.cpu(), expected)


@pytest.mark.gpu
def test_bad_lengths_on_cuda_score_nan():
    a = cloud("normal", 3, 9, 0).cuda()
    found = ops.chamfer_distance(a, a, one_way=True, b_lengths=torch.tensor([0, 9, 10]).cuda())
    assert found.isnan().tolist() == [True, False, True]
