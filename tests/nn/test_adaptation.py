from copy import deepcopy
from dataclasses import replace

import pytest
import torch

import pcgen
from pcgen import Inputs, Model, Output, ops
from pcgen.losses import WeightedTerms
from pcgen.nn.adaptation import Adaptation
from tests.support import small_arguments

CHAMFER = WeightedTerms({"chamfer": 1})


def small(name):
    torch.manual_seed(0)
    encoder = {"name": "test_resnet", "pretrained": False, "frozen": "layer2"}
    return pcgen.create_model(name, **small_arguments(name), encoder=encoder).eval()


def examples(offset=0.3):
    return Inputs(torch.rand(3, 3, 32, 32), torch.rand(3, 64, 3) * 0.2 + offset, num_points=64)


def answer(model, adaptation, support):
    with torch.no_grad(), adaptation(model, support, CHAMFER, 1) as complete:
        return model(complete(Inputs(support.image, num_points=64))).points


@pytest.mark.parametrize(("name", "finetune"), [("cgce", False), ("atlasnet", True), ("fspg", True)])
def test_adapting_fits_the_support_and_leaves_no_trace(name, finetune):
    model, first, second = small(name), examples(), examples(-0.5)
    state, random = deepcopy(model.state_dict()), torch.get_rng_state()
    learning = [each.requires_grad for each in model.parameters()]
    adaptation = Adaptation(finetune, steps=5, lr=1e-3)

    fitted = answer(model, adaptation, first)
    answer(model, adaptation, second)
    assert torch.equal(answer(model, adaptation, first), fitted)
    assert all(torch.equal(value, state[key]) for key, value in model.state_dict().items())
    assert [each.requires_grad for each in model.parameters()] == learning
    assert all(each.grad is None for each in model.parameters())
    assert torch.equal(torch.get_rng_state(), random)
    plain = model(Inputs(first.image, support=first, num_points=64)).points
    assert ops.chamfer_distance(fitted, first.points).sum() < ops.chamfer_distance(plain, first.points).sum()


def test_an_error_still_restores_the_model():
    model, support = small("cgce"), examples()
    with pytest.raises(KeyError), Adaptation(steps=1)(model, support, CHAMFER, 1):
        assert model.novel_logits.any()
        raise KeyError
    assert not model.novel_logits.any()


def test_under_autocast_the_fitted_weights_are_used_and_then_forgotten():
    model, support = small("atlasnet"), examples()
    inputs = Inputs(support.image, num_points=64)
    with torch.no_grad(), torch.autocast("cpu"):
        before = model(inputs).points
        assert not torch.equal(answer(model, Adaptation(True, 2, 1e-2), support), before)
        assert torch.equal(model(inputs).points, before)


def test_fine_tuning_keeps_to_what_the_last_phase_trains():
    model = small("lmnet")
    tuned = set(Adaptation(finetune=True).parameters(model))
    assert tuned == {*model.encoder.head.parameters(), *model.to_code.parameters()}


def test_a_model_that_needs_a_label_gets_the_one_that_fits_the_support():
    class Places(Model):
        reads = ("image", "label")

        def forward(self, inputs):
            return Output((inputs.label * 0.2)[:, None, None].expand(-1, inputs.num_points, 3))

    support = examples(0.3)  # Around 0.4
    with Adaptation()(model := Places(), support, CHAMFER, 4) as complete:
        points = model(complete(Inputs(support.image[:1], num_points=1))).points
        assert points.flatten().tolist() == pytest.approx([0.4] * 3)


def test_remembering_spares_repeats_and_first_rows_but_not_edited_or_other_tensors():
    model, support = small("fspg"), examples()
    encoder, clouds = model.support_encoder, support.points
    plain, runs = deepcopy(encoder), []
    first = next(part for part in encoder.modules() if isinstance(part, torch.nn.Linear))
    first.register_forward_hook(lambda *_: runs.append(1))

    def check(points):
        inputs = replace(support, points=points)
        torch.testing.assert_close(encoder(inputs), plain(inputs))
        return len(runs)

    with torch.no_grad(), Adaptation().remembering(model):
        assert [check(each) for each in (clouds, clouds, clouds[:2], clouds[1:])] == [1, 1, 1, 2]
        assert check(clouds.mul_(2)) == 3
    assert check(clouds) == 4


def test_remembering_does_not_change_what_adaptation_gives():
    for name, finetune in (("cgce", False), ("atlasnet", True)):
        model, support, adaptation = small(name), examples(), Adaptation(finetune, 3, 1e-2)
        expected = answer(model, adaptation, support)
        with adaptation.remembering(model):
            assert torch.equal(answer(model, adaptation, support), expected)
