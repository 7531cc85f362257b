"""PointFlow's density, its gradients, and its use as a generator."""

import json

import pytest
import torch
from torch.autograd.functional import jacobian
from torch.distributions import Normal

from pcgen import Inputs, create_model
from pcgen.errors import PcgenError
from pcgen.nn.flow import ContinuousFlow
from pcgen.testing import check_model
from tests.support import EXPERIMENTS, run_process, small_arguments

SMALL = {**small_arguments("pointflow"), "encoder": {"name": "pointnet", "width": 32}}
ON_CPU = ("--trainer.accelerator", "cpu")


@pytest.fixture
def flow():
    """Far from the identity in every part, in double precision."""
    torch.manual_seed(0)
    flow = ContinuousFlow(3, 2, [8, 8], tolerance=1e-7).double()
    with torch.no_grad():
        for parameter in flow.velocity.parameters():
            parameter.mul_(4)
        for norm in (flow.before, flow.after):
            for values in (norm.log_gain, norm.bias, norm.mean, norm.variance):
                values.add_(torch.rand(3) / 2)
    return flow.eval()


def draw(*shape):
    return torch.randn(shape, dtype=torch.float64)


def test_log_density_agrees_with_the_exact_jacobian_of_generation(flow):
    noise, code = draw(2, 4, 3), draw(2, 2)
    # Points move independently, so the Jacobian of their sum holds each one's own 3 x 3 matrix.
    matrices = jacobian(lambda noise: flow.generate(noise, code).sum((0, 1)), noise).permute(1, 2, 0, 3)
    volumes = matrices.slogdet().logabsdet
    assert volumes.std() > 0.05
    with torch.inference_mode():
        density = flow.log_density(flow.generate(noise, code), code)
    torch.testing.assert_close(density, Normal(0, 1).log_prob(noise).sum(2) - volumes, atol=1e-4, rtol=0)


def test_the_training_estimate_varies_about_the_exact_density(flow):
    point, code = draw(1, 1, 3), draw(1, 2)
    with torch.no_grad():
        exact = flow.log_density(point, code).item()
        estimates = flow.train().log_density(point.expand(1, 4000, 3), code)
    assert estimates.std() > 0.05
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / 4000**0.5


def test_adjoint_gradients_agree_with_finite_differences(flow):
    points, code = draw(2, 3, 3), draw(2, 2).requires_grad_()
    flow.log_density(points, code).sum().backward()
    for tensor in (code, flow.root_of_end, flow.before.log_gain, flow.velocity.layers[1].weight):
        step, ends = 1e-3 * draw(*tensor.shape), []
        with torch.no_grad():
            for move in (step, -2 * step):
                tensor += move
                ends.append(flow.log_density(points, code).sum().item())
            tensor += step
        assert (tensor.grad * step).sum().item() == pytest.approx((ends[0] - ends[1]) / 2, rel=0.02)


def test_a_diverged_flow_names_the_remedy(flow):
    with pytest.raises(PcgenError, match="lower optimizer"):
        flow.log_density(draw(1, 2, 3), torch.full((1, 2), torch.nan))


@pytest.mark.parametrize(("generative", "count"), [(False, 1_292_697), (True, 1_608_346)])
def test_parameter_counts_follow_the_authors_layers(generative, count):
    assert (
        sum(each.numel() for each in create_model("pointflow", generative=generative).parameters()) == count
    )


def test_only_a_generator_samples_and_it_keeps_the_contract():
    assert create_model("pointflow", **SMALL).sample(2, 8) is None
    check_model("pointflow", **SMALL, generative=True)


def test_the_flow_keeps_full_precision_under_autocast():
    model, clouds = create_model("pointflow", **SMALL, generative=True), torch.rand(2, 16, 3)
    with torch.autocast("cpu", torch.bfloat16):
        terms = model.losses(Inputs(points=clouds, num_points=16), clouds, None)
        assert model(Inputs(points=clouds, num_points=16)).points.dtype == torch.float32
    sum(terms.values()).backward()
    assert set(terms) == {"points", "prior", "entropy"}
    assert all(each.grad.isfinite().all() for each in model.parameters())


def fit_options(run):
    data = {"root": "procedural:8", "categories": ["chair", "table"], "batch_size": 2, "surface_points": 256}
    return [
        *("fit", "--config", EXPERIMENTS / "pointflow_shapenet_generation.yaml", "--run_dir", run),
        *("--model", json.dumps(SMALL), "--data", json.dumps(data), "--task.protocol", "dissertation"),
        *("--trainer.max_epochs", 1, "--trainer.limit_train_batches", 2, *ON_CPU),
    ]


def test_the_test_command_scores_new_shapes_repeatably(pcgen):
    pcgen(*fit_options("run"))
    card = json.loads(pcgen("test", "run", "--metrics", "jsd", "--json", *ON_CPU))
    found = card["generation"]
    assert set(found) == {"shapes", "mmd_chamfer", "coverage_chamfer", "nna_chamfer", "jsd"}
    assert found["shapes"] == card["shapes"]
    table = pcgen("test", "run", "--data.batch_size", 1, *ON_CPU).split("new shapes")[1]
    assert f"{found['mmd_chamfer']:#.4g}" in table


@pytest.mark.slow
def test_two_processes_train_a_generator_and_score_it_as_one_does(pcgen, tmp_path):
    test, two = ("test", tmp_path / "run", "--json", *ON_CPU), ("--trainer.devices", 2)
    for command in (fit_options(tmp_path / "run"), test):
        done = run_process(*command, *two)
        assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["generation"] == pytest.approx(json.loads(pcgen(*test))["generation"])


def test_a_loss_that_it_would_ignore_is_refused(pcgen):
    fit = "fit --model.name pointflow --task.name self_reconstruction --data.root procedural:4"
    assert "task.loss would do nothing" in pcgen(*fit.split(), "--task.loss.emd", 1, fails=True)
