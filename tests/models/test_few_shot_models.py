"""What makes FSPG, Wallace and CGCE themselves."""

from dataclasses import replace

import pytest
import torch

import pcgen
from pcgen import Inputs, ops
from pcgen.losses import WeightedTerms
from pcgen.testing import check_model
from pcgen_plugins.cgce import sparsemax
from tests.support import small_arguments

ENCODER = {"name": "test_resnet", "pretrained": False}


def small(name, **arguments):
    torch.manual_seed(0)
    return pcgen.create_model(name, **{**small_arguments(name), "encoder": ENCODER, **arguments}).eval()


def episode(queries=2, shots=3, episodes=1):
    support = Inputs(torch.rand(episodes * shots, 3, 32, 32), torch.rand(episodes * shots, 64, 3) - 0.5)
    return Inputs(
        torch.rand(episodes * queries, 3, 32, 32), support=support, num_points=64, episodes=episodes
    )


def test_the_class_prior_is_the_mean_code_of_the_examples():
    model, inputs = small("fspg"), episode()
    one_by_one = [model.support_encoder(Inputs(points=cloud[None])) for cloud in inputs.support.points]
    prior = model(inputs).code[:, model.encoder.width :]
    torch.testing.assert_close(prior, (sum(one_by_one) / 3).expand(2, -1))


@pytest.mark.parametrize("name", ["fspg", "wallace"])
def test_each_query_gets_its_own_episodes_examples_and_needs_none_of_their_pictures(name):
    model, inputs = small(name), episode(episodes=2)
    inputs.support.points[3:] *= 5
    together = model(inputs).code

    def alone(examples):
        return model(Inputs(inputs.image[2:], support=Inputs(points=examples), num_points=64)).code

    torch.testing.assert_close(together[2:], alone(inputs.support.points[3:]))
    assert not torch.allclose(together[2:], alone(inputs.support.points[:3]), atol=1e-3)


def test_fspgs_loss_is_equation_5_4_over_the_number_of_queries():
    model, inputs, target = small("fspg", intra_support=0.5), episode(), torch.rand(2, 64, 3)
    total = ops.chamfer_distance(model(inputs).points, target).sum()
    for image, cloud in zip(inputs.support.image[:, None], inputs.support.points[:, None], strict=True):
        rebuilt = model(Inputs(image, support=Inputs(points=cloud), num_points=64)).points
        total = total + 0.5 * ops.chamfer_distance(rebuilt, cloud).sum()
    terms = model.losses(inputs, target, WeightedTerms({"chamfer": 1}))
    torch.testing.assert_close(sum(terms.values()), total / 2)


def test_batch_norm_hides_the_prior_of_one_episode_but_not_those_of_two():
    def reach(inputs):
        model = small("fspg", intra_support=0).train()
        ops.chamfer_distance(model(inputs).points, torch.rand(4, 64, 3)).sum().backward()
        return model.phi.code_weight.grad[..., model.encoder.width :].norm()

    assert reach(episode(queries=4)) < 1e-3 * reach(episode(queries=2, episodes=2))


@pytest.mark.parametrize("learnt", [False, True])
@pytest.mark.parametrize(("prior", "intra"), [(False, 0), (False, 1), (True, 0), (True, 1)])
def test_all_eight_variants_keep_the_contract(prior, intra, learnt):
    switches = {"class_prior": prior, "intra_support": intra, "learnt_primitives": learnt}
    check_model("fspg", **small_arguments("fspg"), encoder=ENCODER, **switches)
    model = small("fspg", **switches, classes=2)
    assert ("support" in model.required_inputs()) == bool(prior or intra)
    assert any("psi" in name for name in model.state_dict()) == learnt
    assert [phase.name for phase in model.phases()] == ["classifier"] * prior + ["train"]


def test_sparsemax_is_the_projection_onto_the_simplex():
    logits = torch.randn(200, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    low, high = logits.amin(1, keepdim=True) - 1, logits.amax(1, keepdim=True)
    for _ in range(60):  # Bisect for the threshold that leaves a sum of 1.
        middle = (low + high) / 2
        too_low = (logits - middle).relu().sum(1, keepdim=True) > 1
        low, high = middle.where(too_low, low), high.where(too_low, middle)
    torch.testing.assert_close(sparsemax(logits), (logits - low).relu())
    for start in (logits[:4], torch.zeros(1, 6, dtype=torch.float64)):
        assert torch.autograd.gradcheck(sparsemax, start.clone().requires_grad_())


def test_cgce_adapts_thirty_logits_which_no_base_class_uses():
    model, inputs = small("cgce", classes=2), Inputs(torch.rand(2, 3, 32, 32), num_points=64)
    base = replace(inputs, label=torch.tensor([0, 1]))
    before = model(base).points, model(inputs).points
    [logits] = model.adapted_parameters()
    assert logits.numel() == 30
    logits.detach().normal_()
    assert torch.equal(model(base).points, before[0])
    assert not torch.allclose(model(inputs).points, before[1])


def test_one_base_class_leaves_fspg_nothing_to_classify():
    assert [phase.name for phase in small("fspg", classes=1).phases()] == ["train"]


def test_wallace_adds_the_code_of_the_examples_union_to_the_pictures():
    model, inputs, read = small("wallace"), episode(), []
    model.support_encoder.register_forward_hook(lambda _, given, code: read.append((given[0].points, code)))
    code = model(inputs).code
    [(union, prior)] = read
    sources = (union[0, :, None, None] == inputs.support.points).all(3).any(2)  # (M, K)
    assert union.shape == (1, 64, 3) and sources.any(1).all() and sources.any(0).all()
    torch.testing.assert_close(code, model.to_code(model.encoder(inputs)) + prior)


def test_cgces_class_embedding_adds_up_a_sparse_mix_from_each_codebook():
    model = small("cgce", classes=2, codebooks=2, codes=3)
    model.logits.detach()[1] = torch.tensor([[0, 9, 0], [0.75, -5, 0.25]])
    code = model(Inputs(torch.rand(1, 3, 32, 32), label=torch.tensor([1]), num_points=64)).code
    mix = model.codes[1] + 0.75 * model.codes[3] + 0.25 * model.codes[5]
    torch.testing.assert_close(code[0, model.encoder.width :], mix)
