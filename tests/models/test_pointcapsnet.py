"""3D-PointCapsNet's size, routing and parts."""

import torch

from pcgen import Inputs, create_model


def small():
    torch.manual_seed(0)
    encoder = {"name": "pointnet", "width": 96}
    return create_model("pointcapsnet", encoder=encoder, capsules=8, capsule_width=16, patches=4, hidden=[16])


def routed_plainly(primary, weight):
    """With every vote formed, as in Sabour, Frosst and Hinton (2017)."""
    votes = torch.einsum("jdik,bik->bjid", weight.unflatten(2, primary.shape[1:]), primary)
    logits = torch.zeros_like(votes[..., 0])
    for _ in range(3):
        total = (logits.softmax(1)[..., None] * votes).sum(2)
        squared = total.square().sum(2, keepdim=True)
        latent = squared / (1 + squared) * total / squared.sqrt()
        logits = logits + torch.einsum("bjd,bjid->bji", latent, votes).detach()
    return latent


def test_the_parameter_count_is_the_published_one():
    with torch.device("meta"):
        assert sum(each.numel() for each in create_model("pointcapsnet").parameters()) == 69_502_784


def test_routing_equals_the_plain_form_in_values_and_gradients():
    model = small().double()
    torch.nn.init.normal_(model.votes, std=0.3)  # Large enough for agreement to matter
    primary = torch.randn(3, 6, 16, dtype=torch.float64, requires_grad=True)
    ours, plain = model.route(primary), routed_plainly(primary, model.votes)
    torch.testing.assert_close(ours, plain)
    direction = torch.randn_like(plain)
    gradients = [torch.autograd.grad(each, (primary, model.votes), direction) for each in (ours, plain)]
    torch.testing.assert_close(*gradients)


def test_each_capsule_makes_its_own_part_alone(monkeypatch):
    model, latent = small().eval(), torch.randn(2, 8, 16)
    monkeypatch.setattr(model, "route", lambda _: latent)
    inputs = Inputs(points=torch.rand(2, 20, 3), num_points=75)
    before = model(inputs)
    latent[1, 5] += 1
    moved = (model(inputs).points != before.points).any(2)
    assert not moved[0].any() and torch.equal(moved[1], before.patch[1] == 5)
    assert set(before.patch[0].bincount().tolist()) == {9, 10}
