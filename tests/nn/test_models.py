"""The contract, for every registered model."""

import pytest
import torch

import pcgen
from pcgen.losses import WeightedTerms
from tests.support import FROZEN_ENCODER

ENCODERS = {"image": FROZEN_ENCODER["model"]["encoder"], "points": {"name": "pointnet", "width": 32}}


def inputs(reads, batch, num_points):
    source = torch.rand(batch, 3, 64, 64) if reads == "image" else torch.rand(batch, 50, 3)
    return pcgen.Inputs(**{reads: source}, num_points=num_points)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("reads", ENCODERS)
@pytest.mark.parametrize("name", pcgen.list_models())
class TestContract:
    @pytest.fixture
    def model(self, name, reads):
        torch.manual_seed(0)
        return pcgen.create_model(name, encoder=ENCODERS[reads], hidden=(16, 8))

    def test_any_number_of_points_from_all_patches(self, model, reads):
        assert model.required_inputs() == {reads}
        output = model(inputs(reads, 2, 1001))
        assert output.points.shape == (2, 1001, 3)
        sizes = output.patch[0].bincount()
        assert len(sizes) == model.patches
        assert sizes.max() - sizes.min() == 1

    def test_every_trained_parameter_gets_a_finite_gradient(self, model, reads):
        terms = model.losses(inputs(reads, 3, 256), torch.rand(3, 100, 3), WeightedTerms({"chamfer": 1}))
        terms["chamfer"].backward()
        assert all(each.grad.isfinite().all() for each in model.parameters() if each.requires_grad)

    def test_evaluation_repeats_whatever_the_batch(self, model, reads):
        batch = inputs(reads, 3, 256)
        alone = pcgen.Inputs(**{reads: getattr(batch, reads)[1:2]}, num_points=256)
        torch.testing.assert_close(model.eval()(batch).points[1:2], model(alone).points)


def test_sizes_match_arithmetic_on_the_published_widths():
    lshap = pcgen.create_model("lshap", encoder={"name": "pointnet", "width": 512})
    assert count(lshap.psi) + count(lshap.phi) == 13_995_704
    atlasnet = pcgen.create_model("atlasnet", encoder="pointnet", patches=2)
    assert (count(atlasnet.encoder), count(atlasnet.fold)) == (143_104, 2 * 1_716_498)
