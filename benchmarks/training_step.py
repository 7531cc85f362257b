"""Every model's training step and prediction, beside its textbook form."""

import gc
from collections.abc import Iterator
from dataclasses import replace

import torch

from .recipes import HEADLINE, LSHAP, OTHERS, Recipe
from .steps import both_forms
from .table import Figure, Row, Setup, Table, milliseconds
from .timing import median_seconds

GPU_TARGET = 5
METHOD = (
    "A step of the last training phase, from a batch to updated weights, in float32, with random weights. "
    "The textbook form has the same weights, frozen layers and batch, written as published: codes repeated "
    "and joined to points, loops over patches, every edge's features formed, the whole encoder run each "
    "step, torch's default Adam (Quilt keeps its Muon), and the fastest peer's neighbours and sampling. "
    "pcgen reads a frozen trunk's output from its cache; *uncached* is its ratio in a first epoch. A batch "
    "of 4 + 8 has four queries and eight examples. A prediction is of one shape. *Laptop* is ResNet-18 at "
    "128 px with widths of 128-128-64; the papers' models otherwise have their published widths, 224 px and "
    "2,048 points. PointFlow's step is on 1,024, and its flow is untrained, so both solvers take fewer steps "
    "than later."
)


def compare(recipe: Recipe, device: str, rounds: int, uncached: bool) -> Row:
    gc.collect()  # The row before holds hundreds of megabytes in cycles.
    ours, textbook = both_forms(recipe.config(), device)
    forms = {"pcgen": ours, "textbook": textbook} | ({"uncached": ours.uncached()} if uncached else {})
    steps = median_seconds({name: form.step for name, form in forms.items()}, rounds)
    torch.testing.assert_close(ours.first_loss, textbook.first_loss, rtol=0.02, atol=0)
    ours.task.teardown("fit")
    for form in (ours, textbook):
        form.task.eval()
    predictions = median_seconds({"pcgen": ours.predict, "textbook": textbook.predict}, 2 * rounds + 1)
    return {
        "Model": recipe.label,
        "Batch": ours.shapes(),
        "Step": milliseconds(steps["pcgen"]),
        "Ratio": Figure(steps["textbook"] / steps["pcgen"], at_least=recipe.target),
        **({"Uncached": Figure(steps["textbook"] / steps["uncached"])} if uncached else {}),
        "Prediction": milliseconds(predictions["pcgen"]),
        "Its ratio": Figure(predictions["textbook"] / predictions["pcgen"], at_least=1),
    }


def tables(setup: Setup) -> Iterator[Table]:
    if setup.toy:
        rows = (compare(replace(recipe, batch=2), setup.device, 1, True) for recipe in LSHAP[-1:])
    elif setup.device == "cuda":
        rows = (compare(replace(recipe, target=GPU_TARGET), "cuda", 15, True) for recipe in LSHAP)
    else:
        rows = (compare(recipe, "cpu", 3, recipe in HEADLINE) for recipe in (*HEADLINE, *OTHERS))
    yield Table("Training step and prediction", METHOD, rows)
