"""PSGN's two branches, its min-of-N loss and its other plausible shapes."""

from dataclasses import replace

import pytest
import torch

from pcgen import Inputs, create_model, ops
from pcgen.losses import WeightedTerms
from tests.support import small_arguments

ENCODER = {"name": "test_resnet", "pretrained": False}


def small(**arguments):
    torch.manual_seed(0)
    return create_model("psgn", **{**small_arguments("psgn"), "encoder": ENCODER, **arguments})


@pytest.mark.parametrize("pixels", [48, 100])
def test_the_cloud_is_the_union_of_both_branches_at_any_image_size(pixels):
    model, inputs = small(points=2048).eval(), Inputs(torch.rand(1, 3, pixels, pixels))
    for last, coordinate in ((model.to_points[-1], 1), (model.dense.layers[-1], 2)):
        torch.nn.init.zeros_(last.weight)
        torch.nn.init.constant_(last.bias, coordinate)
    assert model(inputs).points[0, :, 0].long().bincount().tolist() == [0, 1568, 480]


def test_only_each_shapes_nearest_draw_is_penalised():
    model, targets, outputs = small(draws=3, noise=1.0), torch.rand(6, 256, 3), []
    model.register_forward_hook(lambda _, __, output: outputs.append(output.points))
    terms = model.losses(
        Inputs(torch.rand(6, 3, 48, 48), num_points=256), targets, WeightedTerms({"chamfer": 1})
    )
    distances = torch.stack([ops.chamfer_distance(draw, targets) for draw in outputs[0].split(6)])
    assert len(distances.argmin(0).unique()) > 1
    torch.testing.assert_close(terms["chamfer"], distances.amin(0).mean())
    (gradient,) = torch.autograd.grad(terms["chamfer"], outputs[0])
    assert torch.equal(gradient.view(3, 6, -1).any(2), distances == distances.amin(0))


@pytest.mark.parametrize(("draws", "shapes"), [(1, 1), (2, 3)])
def test_variants_are_other_shapes_only_with_noise(draws, shapes):
    model, inputs = small(draws=draws).eval(), Inputs(torch.rand(1, 3, 48, 48), num_points=256)
    clouds = torch.cat([model(replace(inputs, variant=variant)).points for variant in (0, 1, 2, 1)])
    assert len(clouds.detach().unique(dim=0)) == shapes and model.varies == (shapes > 1)


def test_an_encoder_without_feature_maps_is_refused():
    with pytest.raises(ValueError, match="convolutional image encoder"):
        small(encoder="pointnet")
