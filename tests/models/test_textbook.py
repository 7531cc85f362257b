"""Every model that the benchmarks time computes the same function as its textbook form."""

import copy

import pytest
import torch
from torch import nn

import pcgen
from benchmarks.recipes import HEADLINE, OTHERS
from benchmarks.steps import both_forms
from benchmarks.textbook import REBUILT, REWRITTEN, TextbookOperations, plain_form
from pcgen import ops
from pcgen.runs.layers import read_config
from pcgen.tasks import TASKS
from tests.support import FROZEN_ENCODER, small_arguments

RECIPES = {recipe.experiment: recipe for recipe in (*HEADLINE, *OTHERS)}
SHIPPED = {experiment: read_config(f"experiments/{experiment}.yaml") for experiment in RECIPES}
SMALLER = {
    "pointcapsnet": {"model.encoder.width": 64},
    "psgnet": {"data.batch_size": 2},
    "pointflow": {"model.tolerance": 1e-7},  # The two solvers' steps differ, so they agree only so far.
}


@pytest.fixture(autouse=True)
def doubles():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def small_forms(experiment):
    name, task = (SHIPPED[experiment][section]["name"] for section in ("model", "task"))
    data = {"root": "procedural:8", "batch_size": 4, "image_size": 48, "surface_points": 128, "cache_gb": 0}
    layers = [
        {"model": small_arguments(name), "data": data, "task.train_points": None},
        SMALLER.get(name, {}),
    ]
    if TASKS[task].source == "image":
        layers.append(FROZEN_ENCODER)
    by_task = {"few_shot": {"queries": 2, "train_shots": 2}, "completion": {"input_points": 128}}
    return both_forms(RECIPES[experiment].config(*layers, {"task": by_task.get(task, {})}))


def gradients(task, as_plain=False):
    """By the names and in the layout of the textbook form's weights."""
    parts = nn.ModuleList([task.model, task.objective])
    holder = copy.deepcopy(parts)
    for slot, parameter in zip(holder.parameters(), parts.parameters(), strict=True):
        slot.data = torch.zeros_like(slot) if parameter.grad is None else parameter.grad
    return dict((plain_form(holder) if as_plain else holder).named_parameters())


def test_every_registered_model_is_timed():
    assert {config["model"]["name"] for config in SHIPPED.values()} == set(pcgen.list_models())


@pytest.mark.parametrize("experiment", RECIPES)
def test_both_forms_give_the_same_loss_gradients_and_prediction(experiment):
    ours, textbook = forms = small_forms(experiment)
    assert not any(type(part) in REBUILT | REWRITTEN for part in textbook.task.modules())
    for form in forms:
        form.step()
    close = {"rtol": 1e-3, "atol": 1e-3} if "pointflow" in experiment else {"rtol": 1e-5, "atol": 1e-8}
    torch.testing.assert_close(ours.first_loss, textbook.first_loss, **close)
    expected = gradients(textbook.task)
    assert any(each.any() for each in expected.values())
    torch.testing.assert_close(gradients(ours.task, as_plain=True), expected, **close)

    textbook.task.model, textbook.operations = plain_form(ours.task.eval().model), textbook.first_operations
    torch.testing.assert_close(ours.predict(), textbook.predict(), **close)


def test_the_textbook_operations_are_the_peers_and_only_within_their_context():
    names = "chamfer_distance", "knn", "ball_query", "farthest_point_sample"
    with TextbookOperations():
        assert all(getattr(ops, name).__module__.startswith("benchmarks.") for name in names)
    assert all(getattr(ops, name).__module__.startswith("pcgen.") for name in names)
