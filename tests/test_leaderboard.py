"""`make results`: its plan, its verdicts on numbers made for them, and whole runs of a second each."""

import json
import os
from pathlib import Path

import pytest
import torch

import pcgen as api
from leaderboard import __main__ as leaderboard
from leaderboard.page import write_page
from leaderboard.plan import Job, Table, choose_jobs, read_plan
from leaderboard.records import find_record, read_records, save_record
from leaderboard.verdicts import judge
from pcgen.cli.main import main
from pcgen.errors import PcgenError
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.runs import grid
from pcgen.runs.building import create_task
from pcgen.runs.config import resolve
from pcgen.runs.layers import parse_options
from tests.support import FROZEN_ENCODER, ROOT, options, read_csv

TABLES = read_plan()
SMALL = options(
    FROZEN_ENCODER,
    {"model": {"hidden": [16]}, "task": {"train_points": 64}},
    {"data": {"image_size": 32, "batch_size": 4, "surface_points": 256, "categories": ["chair", "lamp"]}},
)[2:]


def config_of(job):
    return resolve(parse_options(job.options()))


def record(row, seed=0, chamfer=0.01, **columns):
    facts = {"minutes": 10, "test_set": "a", "hardware": "A", "protocol": "p", "test_cases": 9, "marks": ""}
    facts |= {"row": row, "seed": seed, "chamfer_l2": chamfer, "seconds": 600, "steps": 5}
    return {key: str(value) for key, value in (facts | columns).items()}


def seeds(row, *scores):
    return [record(row, seed, score / 1000) for seed, score in enumerate(scores)]


def verdicts(table, records):
    return [each.verdict for each in judge(TABLES[table], records)]


def page_of(folder, table, records):
    for each in records:
        save_record(folder, Job(TABLES[table], each["row"], int(each["seed"]), float(each["minutes"])), each)
    write_page(folder / "page.md", TABLES, folder)
    return (folder / "page.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "job", choose_jobs(TABLES, [], [0], None), ids=lambda job: f"{job.table.name}/{job.name}"
)
def test_a_row_builds_and_makes_the_points_that_are_scored(job):
    config = config_of(job)
    with torch.device("meta"), without_pretrained_weights():
        task = create_task(config, api.create_model(**config["model"]))
        task.attach(classes=2)
    assert (task.model.max_points or 2048) >= task.protocol.points


def test_the_plan_names_only_its_own_rows():
    for table in TABLES.values():
        named = {row for claim in table.claims for row in claim.rows} | {goal.row for goal in table.goals}
        named |= {row for each in table.published for row in each["figures"]}
        assert named | {row.run_of for row in table.rows.values() if row.run_of} <= set(table.rows)


def test_the_page_is_that_of_the_csv_files(tmp_path):
    write_page(tmp_path / "page.md", TABLES, ROOT / "results")
    assert (tmp_path / "page.md").read_text() == (ROOT / "docs/results.md").read_text(), "Run `make results`."


def test_rows_and_seeds_are_chosen():
    jobs = choose_jobs(TABLES, ["single_view/lshap", "comp*/pcn"], [], None)
    assert [(job.name, job.seed) for job in jobs] == [("lshap", 0), ("pcn", 0), ("lshap", 1), ("lshap", 2)]
    with pytest.raises(PcgenError, match="single_view/lshap"):
        choose_jobs(TABLES, ["single_view/lshp"], [], None)


def test_the_clock_alone_ends_a_run_and_the_same_encoder_is_ours():
    jobs = choose_jobs(TABLES, ["head_to_head/ours*", "head_to_head/lshap_*"], [], 100)
    ours, short, same = map(config_of, jobs)
    assert [each["trainer"]["max_time"] for each in (ours, short)] == ["00:01:40:00", "00:00:19:00"]
    assert (same["trainer"]["max_epochs"], same["trainer"]["max_steps"]) == (-1, -1)
    assert (same["model"]["name"], same["model"]["encoder"]) == ("lshap", ours["model"]["encoder"])
    assert same["data"] == ours["data"]


def test_a_full_length_row_keeps_its_papers_epochs_and_needs_a_gpu(tmp_path, monkeypatch):
    (job,) = choose_jobs(TABLES, ["full_single_view/lshap"], [], None)
    trainer = config_of(job)["trainer"]
    assert (trainer["max_epochs"], trainer["accelerator"]) == (200, "cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="full_single_view needs a CUDA device"):
        leaderboard.main(["--rows", "full_single_view", "--modelnet10=procedural:2", f"--out={tmp_path}"])


def test_only_a_tables_first_row_is_tested_against_retrieval():
    jobs = choose_jobs(TABLES, ["head_to_head/ours", "head_to_head/lshap"], [], None)
    assert [config_of(job)["task"]["retrieval"] for job in jobs] == [True, False]


@pytest.mark.parametrize(
    ("lshap", "expected"),
    [((7, 7.1, 7.2), ["Holds"]), ((9, 9.1, 9.2), ["Fails"]), ((7, 8, 8.5), ["Unclear"]), ((7, 7.1), [])],
)
def test_a_claim_needs_three_seeds_and_a_gap_beyond_their_spread(lshap, expected):
    assert verdicts("single_view", seeds("lshap", *lshap) + seeds("atlasnet", 8, 8.1, 8.2)) == expected


def test_shots_are_compared_within_each_run_and_a_worse_score_is_no_divergence():
    gains = {"K = 1": 1.3, "K = 4": 1.1, "K = 8": 1.0, "K = 32": 0.7}  # Far smaller than the seeds' spread
    fspg = [
        record("fspg", seed, size, **{k: size * v for k, v in gains.items()})
        for seed, size in enumerate([4, 5, 6])
    ]
    without = [record("no_intra_support", seed, size) for seed, size in enumerate([10, 11, 12])]
    assert verdicts("few_shot", fspg + without) == ["Holds", "Holds", "Fails", "Holds", "Fails"]


@pytest.mark.parametrize(
    ("chamfer", "short", "seconds", "verdict"),
    [(0.0052, 0.008, 110, "Met"), (0.0058, 0.008, 130, "Missed"), (0.0058, 0.0081, 110, "Missed")],
)
def test_the_head_to_head(chamfer, short, seconds, verdict):
    records = [
        record("ours", 0, chamfer, emd=0.1, fscore=0.1),
        record("ours_short", 0, short, emd=0.1, fscore=0.1, seconds=seconds),
        record("lshap", 0, 0.008, emd=0.2, fscore=0.2),
        record("tdpnet", 0, 0.0075, emd=0.3, fscore=0.05),
        record("lshap_same_encoder", 0, 0.0055, emd=0.05, fscore=0.3),
    ]
    # At most 5.5, the margin, the encoder's share, EMD, F-score and time
    assert verdicts("head_to_head", records) == [verdict, verdict, verdict, "Met", "Missed", verdict]


def test_the_page_ranks_like_with_like_and_names_what_is_missing(tmp_path):
    typical = {"typical.chamfer_l2": 0.02}
    records = [record("psgn", 0, 0.03, **typical), record("atlasnet", 0, 0.008, hardware="B", **typical)]
    page = page_of(tmp_path, "single_view", [*records, record("psgn", 0, 0.004, minutes=60)])
    _, short, long = page.split("**Budget:")
    assert (
        short.index("| AtlasNet | 8.00 |") < short.index("| PSGN | 30.00 |") < short.index("shape* | 20.00 |")
    )
    assert "No better than the typical shape:\n\n- PSGN.\n" in short and "machines differ" in short
    assert "| PSGN | 4.00 |" in long and "machines differ" not in long
    assert TABLES["single_view"].remarks[0] in long
    assert "AtlasNet: 12.38" in page and "7.97" not in page
    assert page.count("Not measured: `lshap`, `ours`") == 1 and "No row of `head_to_head`" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--rows", "completion"], "MODELNET10=PATH"), (["--modelnet40", "nowhere"], "no data at nowhere")],
)
def test_missing_data_is_refused_before_any_run(arguments, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        leaderboard.main([*arguments, "--out", str(tmp_path)])
    assert not (tmp_path / "results").exists()


@pytest.fixture
def results(tmp_path, monkeypatch):
    """Runs the leaderboard's commands in this process, to spare their imports, and lists them."""
    called = []

    def run_pcgen(command, *arguments):
        if command == "fit":
            assert {path.name for path in Path(os.environ["PCGEN_CACHE"]).iterdir()} == {
                "stores",
                "scores",
                "keops",
            }
        called.append("warm-up" if "--trainer.max_steps=2" in arguments else command)
        assert not main([command, *arguments])

    def run(*arguments):
        called.clear()
        data = ["--modelnet10", "procedural:12", "--modelnet40", "procedural:12"]
        leaderboard.main(
            [*data, "--out", str(tmp_path), "--minutes", "0.02", "--seeds", "0", *SMALL, *arguments]
        )
        return called

    monkeypatch.setattr(grid, "run_pcgen", run_pcgen)
    return run


@pytest.mark.slow
def test_rows_are_measured_once_and_kept_on_a_fresh_checkout(results, tmp_path, capsys):
    lshap, runs = ["--rows", "single_view/lshap"], tmp_path / "runs/results/single_view"
    assert results(*lshap) == ["warm-up", "fit", "test"]
    (run,) = runs.iterdir()  # Its cache has gone.
    (first,) = read_records(tmp_path / "results", TABLES["single_view"])
    card = json.loads(next(run.glob("test/*/scores.json")).read_text())
    assert float(first["emd"]) == pytest.approx(card["emd"], rel=1e-4) and first["model.hidden"] == "[16]"
    assert f"| L-SHAP | {1000 * card['chamfer_l2']:.2f} |" in (tmp_path / "docs/results.md").read_text()
    assert float(read_csv(run / "metrics.csv")[-1]["seconds"]) >= 1

    (tmp_path / "results/single_view.csv").unlink()
    assert results(*lshap) == []  # The finished run gives its row again.
    runs.rename(tmp_path / "elsewhere")
    assert results("--rows", "single_view/lshap", "single_view/atlasnet") == ["warm-up", "fit", "test"]
    assert "Kept: single_view/lshap, seed 0, 0.02 min\n" in capsys.readouterr().out
    assert results(*lshap, "--optimizer.lr", "0.5") == [] and "changed since" in capsys.readouterr().out
    assert results("--rows", "single_view/atlasnet", "--rerun") == ["warm-up", "fit", "test"]
    assert len(list(runs.glob("atlasnet*/best.ckpt"))) == 2
    kept = find_record(tmp_path / "results", Job(TABLES["single_view"], "lshap", 0, 0.02))
    assert first.items() <= kept.items()


@pytest.mark.slow
def test_a_fine_tuned_row_tests_the_same_weights_again(results, tmp_path):
    episodes = {"novel": "table", "shots": 2, "train_episodes": 4, "test_episodes": 1, "adapt_steps": 2}
    arguments = ["--task", json.dumps(episodes), "--modelnet40", "procedural:56"]
    assert results("--rows", "few_shot/atlasnet*", *arguments) == ["warm-up", "fit", "test", "test"]
    plain, tuned = read_records(tmp_path / "results", TABLES["few_shot"])
    assert (plain["K = 0"], tuned["K = 32"]) == (plain["chamfer_l2"], tuned["chamfer_l2"])
    assert plain["steps"] == tuned["steps"] and plain["chamfer_l2"] != tuned["chamfer_l2"]


@pytest.mark.slow
def test_a_full_length_row_ends_with_its_epochs_and_shows_them(results, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(leaderboard, "_lacking", lambda job, options: None)
    monkeypatch.setattr(Table, "device", "cpu")
    row = ["--rows", "full_single_view/lshap", "--minutes=5"]
    assert results(*row, "--trainer.max_epochs=3") == ["warm-up", "fit", "test"]
    assert "| 3 | `lshap` |" in (tmp_path / "docs/results.md").read_text()
    assert results(*row) == [] and "changed since" in capsys.readouterr().out
