"""3D-PointCapsNet's size, routing and parts."""

import torch

from benchmarks.textbook import plain_form
from pcgen import Inputs, create_model


def small():
    torch.manual_seed(0)
    encoder = {"name": "pointnet", "width": 96}
    return create_model("pointcapsnet", encoder=encoder, capsules=8, capsule_width=16, patches=4, hidden=[16])


def test_the_parameter_count_is_the_published_one():
    with torch.device("meta"):
        assert sum(each.numel() for each in create_model("pointcapsnet").parameters()) == 69_502_784


def test_routing_equals_the_plain_form_in_values_and_gradients():
    model = small().double()
    torch.nn.init.normal_(model.votes, std=0.3)  # Large enough for agreement to matter
    primary = torch.randn(3, 6, 16, dtype=torch.float64, requires_grad=True)
    forms = model, plain_form(model)
    routed, direction = [form.route(primary) for form in forms], torch.randn(3, 8, 16, dtype=torch.float64)
    torch.testing.assert_close(*routed)
    pairs = zip(routed, forms, strict=True)
    gradients = [torch.autograd.grad(each, (primary, form.votes), direction) for each, form in pairs]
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
