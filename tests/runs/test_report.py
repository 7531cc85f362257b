"""Reports of real runs: what they show is what was scored."""

import base64
import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pcgen.files import write_csv
from pcgen.report.cases import Ranking
from pcgen.report.charts import learning_curves, shot_curves
from pcgen.report.contents import REACH, Section, Strip, View, drawable
from pcgen.report.page import as_page
from pcgen.runs.compare import compare
from pcgen.runs.evaluate import evaluate
from pcgen.runs.fit import fit
from pcgen.runs.report import gather
from tests.support import (
    CLOUD_MODEL,
    FROZEN_ENCODER,
    QUICKSTART,
    TINY,
    modelnet_tree,
    read_csv,
    small_arguments,
    write,
)
from tests.tasks.test_completion import completion3d_tree, train

SMALL = {"data": {"image_size": 32, "surface_points": 128}, "trainer": {"max_epochs": 1}}
QUIET = {"trainer": {"accelerator": "cpu", "enable_progress_bar": False}}
FEW_SHOT = {"name": "few_shot", "novel": "lamp", "shots": [1, 2], "train_shots": 1, "queries": 2}


def scored(folder, *layers, **test):
    run = fit(QUICKSTART, TINY, SMALL, *layers, run_dir=folder)
    evaluate(run, QUIET, test, metrics="chamfer_l2")
    return run


def model(name):
    return {"model": {"name": name, **small_arguments(name)}}


def section_of(*runs, is_page=True):
    (table,) = compare(*runs)
    return gather(table, is_page)


def distances(a, b):
    return np.linalg.norm(a[:, None].astype(float) - b, axis=2)


def assert_as_scored(section, scale=1000):
    """Each drawn output has, by plain arithmetic, the score that its test saved and the errors it shows."""
    assert section.cases and not section.notes
    for strip in section.cases:
        _, *outputs, truth = strip.views
        for output in outputs:
            gaps = distances(output.points, truth.points)
            chamfer = (gaps.min(0) ** 2).mean() + (gaps.min(1) ** 2).mean()
            assert scale * chamfer == pytest.approx(float(output.remark), rel=1e-3)
            np.testing.assert_allclose(output.error, gaps.min(1), atol=1e-5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("runs") / "first")


@pytest.fixture(scope="module")
def section(run):
    return section_of(run)


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


def test_the_gallery_has_the_best_median_and_worst_as_they_were_scored(run, section):
    assert_as_scored(section)
    rows = sorted(read_csv(next(run.glob("test/*/shapes.csv"))), key=lambda row: float(row["chamfer_l2"]))
    assert [strip.title for strip in section.cases] == ["Best"] * 2 + ["Median"] * 2 + ["Worst"] * 2
    assert [strip.subtitle for strip in section.cases] == [
        f"{row['category']}, {row['name']}: {place} of 6" for place, row in enumerate(rows, 1)
    ]
    source, output, _ = section.cases[0].views
    assert source.picture.size == (32, 32) and set(output.patch) == {0, 1}


@pytest.mark.parametrize(("metric", "best", "worst"), [("chamfer_l2", [0, 1], [9]), ("fscore", [9, 8], [0])])
def test_cases_are_ranked_by_the_first_metric_and_nan_is_worst(copy, metric, best, worst):
    (folder,) = copy.glob("test/*")
    values = [*range(10), float("nan")]
    write_csv(
        folder / "shapes.csv", [{"name": str(each), "category": "lamp", metric: each} for each in values]
    )
    (table,) = compare(copy)
    table.columns[0].results[0].card["conventions"]["scales"] = {"mmd_chamfer": 1, metric: 1}
    ranking = Ranking(table)
    middle = [4, 5] if metric == "chamfer_l2" else [5, 4]
    assert [case.name for case in ranking.extremes()] == [*map(str, best + middle + worst), "nan"]
    assert next(iter(ranking.typical())).name == str(middle[1])


def test_figures_are_the_models_own_and_an_interpolation_joins_two_outputs(run, section):
    figures = {strip.title: strip for strip in section.figures}
    (title,) = (title for title in figures if title.startswith("Interpolation"))
    assert len(figures["Learnt primitives"].views) == 2 and "What each primitive contributes" in figures
    first, *others = figures["Several predictions for one input"].views
    assert len(others) == 3 and not any(np.allclose(first.points, other.points) for other in others)

    def output_of(text):
        (strip,) = (each for each in section.cases if f" {text.split()[-1]}:" in each.subtitle)
        return strip.views[1].points

    start, between, *_, end = (view.points for view in figures[title].views)
    np.testing.assert_allclose(start, output_of(figures[title].subtitle), atol=1e-6)
    np.testing.assert_allclose(end, output_of(title), atol=1e-6)
    assert not np.array_equal(between, start) and not np.array_equal(between, end)


def test_a_model_that_reads_more_than_its_code_gets_no_interpolation(tmp_path):
    section = section_of(scored(tmp_path / "run", model("psgn"), FROZEN_ENCODER))
    assert [strip.title for strip in section.figures] == ["Several predictions for one input"]


@pytest.mark.slow
def test_a_generative_model_shows_new_shapes(tmp_path):
    run = scored(tmp_path / "run", model("pointflow"), CLOUD_MODEL, {"model.generative": True})
    (figure,) = (strip for strip in section_of(run).figures if strip.title == "New shapes")
    first, *others = (view.points for view in figure.views)
    assert len(others) == 3 and not any(np.allclose(first, other) for other in others)


def test_per_category_runs_and_seeds_make_one_column(tmp_path):
    runs = [
        scored(tmp_path / f"{name}{seed}", CLOUD_MODEL, {"data.categories": [name], "seed_everything": seed})
        for name, seed in [("chair", 0), ("chair", 1), ("lamp", 0)]
    ]
    section = section_of(*runs)
    assert_as_scored(section)
    assert {strip.subtitle.split(",")[0] for strip in section.cases} == {"chair", "lamp"}
    assert [len(strip.views) for strip in section.cases] == [3] * 4
    traces = learning_curves(section.table)[0]["traces"]
    assert [trace["showlegend"] for trace in traces] == [False, False, True]


def test_completion_shows_the_scan_that_was_scored_under_the_tests_own_options(tmp_path):
    run = train(tmp_path, modelnet_tree(tmp_path / "ModelNet10", train=4, test=1))
    evaluate(run, QUIET, {"task": {"partials": "crops"}}, metrics="chamfer_l2")
    assert len({row["case"] for row in read_csv(next(run.glob("test/*/shapes.csv")))}) > 1
    section = section_of(run)
    assert_as_scored(section)
    for scan, _, truth in (strip.views for strip in section.cases):
        assert distances(scan.points, truth.points).min(1).max() < 1e-4


def test_a_split_without_truth_has_inputs_and_outputs_alone(tmp_path, pcgen):
    run = train(tmp_path, completion3d_tree(tmp_path / "shapenet"), protocol="completion3d")
    pcgen("report", run, "--output", "page.html")
    page = Path("page.html").read_text()
    assert page.count('data-role="input"') == 3 and "mean fidelity" in page
    assert 'data-role="truth"' not in page and 'type="radio" name="colouring" value="error"' not in page


def test_few_shot_outputs_and_figures_are_of_the_fitted_model(tmp_path):
    task = {**FEW_SHOT, "train_episodes": 2, "finetune": True, "adapt_steps": 2, "adapt_lr": 0.02}
    run = scored(tmp_path / "run", FROZEN_ENCODER, model("fspg"), {"task": task})
    section = section_of(run)
    assert_as_scored(section)
    (variants,) = (strip for strip in section.figures if strip.title.startswith("Several"))
    assert any(np.allclose(variants.views[0].points, strip.views[1].points) for strip in section.cases)
    card = json.loads(next(run.glob("test/*/scores.json")).read_text())
    novel, base = shot_curves(section.table)
    assert novel["title"].startswith("Novel") and base["title"].startswith("Base")
    assert novel["traces"][0]["x"] == [1, 2]
    assert novel["traces"][0]["y"][1] == pytest.approx(1000 * card["chamfer_l2"])


def test_curves_keep_phases_apart_and_their_last_value(copy):
    rows = [{"phase": "early", "step": 1, "train/loss": -2.0, "seconds": 1}]
    rows += [
        {"phase": "train", "step": step, "train/loss": 1 / step, "seconds": 2} for step in range(2, 2001)
    ]
    write_csv(copy / "metrics.csv", rows)
    (chart,) = learning_curves(compare(copy)[0])
    early, late = chart["traces"]
    assert (early["y"], early["line"]["dash"], late["line"]["dash"]) == ([-2], "dot", "solid")
    assert len(late["x"]) <= 300 and (late["x"][-1], late["y"][-1]) == (2000, 0.0005)
    assert chart["y"]["type"] == "linear"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("gone", "cannot be opened"),
        ("changed", "has changed"),
        ("weights", "weights that were tested are gone"),
    ],
)
def test_what_cannot_be_made_again_is_said_and_the_rest_is_shown(copy, tmp_path, pcgen, fault, words):
    (folder,) = copy.glob("test/*")
    card = json.loads((folder / "scores.json").read_text())
    card["notes"].append(f"Left out of the test split: {tmp_path}/my shapes/torn.off: not a readable mesh.")
    if fault == "weights":
        write(copy / "best.ckpt", "other")
    else:
        card["data"]["root"] = str(tmp_path / "moved") if fault == "gone" else "procedural:7"
    write(folder / "scores.json", json.dumps(card))
    pcgen("report", folder, "--output", "page.html")
    page = Path("page.html").read_text()
    assert words in page and "What the test of copy saved" in page and "Learning curves" in page
    assert "split: torn.off: not" in page and str(tmp_path) not in page and "my shapes" not in page
    assert "FILE.html" in pcgen("report", folder, "--output", "figure.png", fails=True)
    assert not Path("figure.png").exists()


def test_outputs_that_no_longer_have_their_scores_are_pointed_out(copy):
    (path,) = copy.glob("test/*/shapes.csv")
    write_csv(path, [row | {"chamfer_l2": 1.1 * float(row["chamfer_l2"])} for row in read_csv(path)])
    (note,) = section_of(copy, is_page=False).notes
    assert note.startswith("copy: its outputs no longer have the scores")


def test_the_page_holds_the_clouds_to_a_small_error(section):
    page = as_page([section])
    packed = html.unescape(re.search(r'data-points="([^"]+)"', page)[1])
    points = np.frombuffer(base64.b64decode(packed), "<i2").reshape(-1, 3) / 32767 * REACH
    np.testing.assert_allclose(points, drawable(section.cases[0])[1].points, atol=1e-4)


def test_clouds_are_thinned_with_their_colours_and_strays_are_counted():
    points = np.random.default_rng(0).uniform(4, 6, (5000, 3))
    points[:2] = [[np.nan] * 3, [90] * 3]
    views = [View("", points=points, patch=np.arange(5000)), View("", role="truth", points=points[2:])]
    output, truth = drawable(Strip("", "", views))
    assert len(output.points) == 2048 and output.remark == "2 points out of view"
    assert 0.9 < np.linalg.norm(truth.points, axis=1).max() <= 1
    assert np.corrcoef(output.points[:, 0], points[output.patch, 0])[0, 1] == pytest.approx(1)


def test_five_runs_of_the_largest_clouds_and_figures_stay_under_15_mb(section):
    rng = np.random.default_rng(0)
    cloud = View("", points=rng.random((16384, 3)), error=rng.random(16384), patch=rng.integers(0, 9, 16384))
    photo = View("", picture=Image.fromarray(rng.integers(0, 255, (1024, 1024, 3), "u1")))
    cases = [Strip("", "", [photo, *[cloud] * 6])] * 6
    figures = [Strip("", "", [cloud] * count) for count in (16, 16, 4, 4, 6)] * 5
    assert len(as_page([Section(section.table, "", cases, figures)]).encode()) < 15e6


def test_a_paper_figure_has_shapes_by_runs_and_names_stay_text(run, tmp_path, pcgen):
    # Two runs that differ in many options are titled by their folders. As mathtext, this name is an error.
    other = scored(
        tmp_path / r"$\oops{$", {"optimizer.lr": 0.00123456789, "data.batch_size": 3, "task.train_points": 64}
    )
    assert pcgen("report", run, other, "--output", "out/figure.png") == "out/figure.png\n"
    pixels = np.asarray(Image.open("out/figure.png").convert("RGB"), int)
    tiles = pixels[50:, 200:].reshape(4, 250, 6, 250, 3)
    warmth = (tiles[..., 0] - tiles[..., 2]).sum((1, 3))
    assert (np.sign(warmth).T == [0, 1, 1, -1]).all()  # Grey inputs, orange outputs, blue truths
    pcgen("report", run, "--output", "figure.pdf")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


def test_a_bad_output_is_refused_before_any_run_is_read(pcgen):
    assert ".html .png .pdf" in pcgen("report", "no such run", "--output", "page.docx", fails=True)
    Path("photo.png").write_text("mine")
    assert "would be overwritten" in pcgen("report", "no such run", "--output", "photo.png", fails=True)
