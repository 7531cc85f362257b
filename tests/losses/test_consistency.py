import pytest
import torch
from scipy.optimize import linear_sum_assignment
from torch.nn import functional

from pcgen import Inputs, Output, PcgenError
from pcgen.losses.consistency import Consistency

NETWORK = {"name": "dgcnn", "width": 16, "hidden": [8, 8], "neighbours": 4}


def term(classes=3, **arguments):
    torch.manual_seed(0)
    consistency = Consistency(**{"network": NETWORK, **arguments})
    consistency.attach(None, classes)
    return consistency.eval()


@pytest.mark.parametrize(
    "arguments", [{}, {"sampling": "farthest"}, {"pairing": "matching"}, {"network": "pointnet2"}]
)
def test_it_is_zero_for_equal_clouds_and_pulls_on_unequal_ones(arguments):
    consistency, target = term(samples=10, **arguments), torch.rand(2, 30, 3)
    assert consistency(Output(target[:, torch.randperm(30)]), target) < 1e-10
    points = (target + 0.1 * torch.randn_like(target)).requires_grad_()
    loss = consistency(Output(points), target)
    assert loss > 1e-8
    assert torch.autograd.grad(loss, points)[0].any()


@pytest.mark.parametrize("pairing", ["nearest", "matching"])
def test_it_is_the_mean_squared_difference_of_partners_unit_features(pairing):
    consistency, (points, target) = term(samples=12, pairing=pairing), torch.rand(2, 1, 12, 3)
    distances = torch.cdist(points, target)[0]
    partners = distances.argmin(1) if pairing == "nearest" else linear_sum_assignment(distances)[1]
    ours, theirs = (
        functional.normalize(consistency.network.features(Inputs(points=cloud)).tokens[0])
        for cloud in (points, target)
    )
    torch.testing.assert_close(consistency(Output(points), target), (ours - theirs[partners]).square().mean())


def test_with_one_category_the_network_learns_which_way_is_up():
    consistency = term(classes=1).train()
    torch.testing.assert_close(consistency.turns.det(), torch.ones(6))
    assert len(consistency.turns[:, 1].unique(dim=0)) == 6
    (phase,), optimizer = consistency.phases(), torch.optim.Adam(consistency.parameters(), 3e-3)
    for _ in range(30):
        posts = torch.rand(16, 12, 3) * torch.tensor([0.1, 1, 0.1])
        loss = phase.losses(Inputs(points=posts, label=torch.zeros(16).long()), posts, None)["cross_entropy"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.5  # Guessing costs log 6, or 1.8.
    assert consistency.classify(Inputs(points=posts)) is None


def test_a_network_that_reads_pictures_is_refused():
    with pytest.raises(PcgenError, match="must read points"):
        term(network={"name": "test_resnet", "pretrained": False})


def test_the_networks_arguments_may_be_a_configs_text():
    assert term(network={"width": "16", "hidden": ["8", "4"]}).network.token_width == 12
    with pytest.raises(PcgenError, match=r"consistency\.network"):
        term(network={"width": "wide"})
