import json
import shutil
import signal
import subprocess

import pytest
import torch
import yaml

from pcgen.cli.main import main
from pcgen.runs import saving
from pcgen.runs.fit import fit
from pcgen.runs.listening import Listener
from tests.runs.training import assert_same_run, in_batch, saved_step, tiny
from tests.support import modelnet_tree, read_csv, weights

CLOUDS = tiny("self_reconstruction")


def stop(*arguments, batch):
    with (
        in_batch(batch, lambda *_: signal.raise_signal(signal.SIGTERM)),
        pytest.raises(SystemExit) as stopped,
    ):
        main(["fit", *map(str, arguments)])
    assert stopped.value.code == 143


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    assert main(["fit", *CLOUDS, "--run_dir", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def _stopped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    stop(*CLOUDS, "--run_dir", folder, batch=7)
    return folder


@pytest.fixture
def run(_stopped, tmp_path):
    """Stopped within its second epoch, and moved."""
    return shutil.copytree(_stopped, tmp_path / "run")


def test_a_stopped_and_moved_run_ends_as_if_it_had_never_stopped(pcgen, run, whole):
    before = json.loads((run / "run.json").read_text())
    pcgen("fit", "--resume", "run")
    assert_same_run(run, whole)
    after = json.loads((run / "run.json").read_text())
    assert (before["finished"], after["finished"], after["id"]) == (False, True, before["id"])
    assert [start["step"] for start in after["starts"]] == [0, 7]


@pytest.mark.parametrize(
    ("case", "trainer", "stops"),
    [
        ("phases", {}, [3, 7, 2]),  # Within the first phase, at its very end, and within the second
        ("few_shot", {}, [2]),
        ("self_reconstruction", {"accumulate_grad_batches": 2, "val_check_interval": 3}, [3, 1]),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("single_view", {"precision": "bf16-mixed"}, [5, 1]),
                ("completion", {}, [4]),
                ("phases", {"precision": "64-true", "max_epochs": -1, "max_steps": 14}, [7, 3]),
                ("self_reconstruction", {"check_val_every_n_epoch": None, "val_check_interval": 4}, [6]),
                ("self_reconstruction", {"limit_train_batches": 3, "limit_val_batches": 0}, [4, 2]),
            ]
        ),
    ],
    ids=str,
)
def test_resuming_is_exact(pcgen, tmp_path, case, trainer, stops):
    config = tiny(case, {"trainer": trainer})
    pcgen("fit", *config, "--run_dir", "whole")
    for number, batch in enumerate(stops):
        stop(*(["--resume", "run"] if number else [*config, "--run_dir", "run"]), batch=batch)
    pcgen("fit", "--resume", "run")
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_options_win_over_the_stored_ones(pcgen, run, whole):
    assert yaml.safe_load(pcgen("fit", "--resume", run, "--print_config"))["data"]["batch_size"] == 3
    before = weights(run / "last.ckpt")
    pcgen("fit", "--resume", run, "--optimizer.lr", 0, "--data.batch_size", 5)
    assert weights(run / "last.ckpt")["model.phi.code_weight"].equal(before["model.phi.code_weight"])
    assert [int(row["step"]) for row in read_csv(run / "metrics.csv")] == [5, 7 + 3]
    assert yaml.safe_load((run / "config.yaml").read_text())["data"]["batch_size"] == 5


def test_a_finished_run_stays_as_it_is_unless_it_gets_more_epochs(pcgen, whole, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    pcgen("fit", "--resume", run, "--task.protocol", "pcn")
    for name in ("best.ckpt", "last.ckpt", "config.yaml", "metrics.csv", "run.json"):
        assert (run / name).read_bytes() == (whole / name).read_bytes()
    pcgen("fit", "--resume", run, "--trainer.max_epochs", 3)
    assert [(row["epoch"], row["step"]) for row in read_csv(run / "metrics.csv")][1:] == [
        ("2", "10"),
        ("3", "15"),
    ]


def test_the_time_budget_carries_over(pcgen, run):
    contents = torch.load(run / "last.ckpt", weights_only=True)
    contents["progress"]["seconds"] = 3600 - 1e-3
    torch.save(contents, run / "last.ckpt")
    for _ in range(2):
        pcgen("fit", "--resume", run, "--trainer.max_time", "00:01:00:00")
        assert saved_step(run) == 8
    assert float(read_csv(run / "metrics.csv")[-1]["seconds"]) >= 3600


def test_a_copied_checkpoint_goes_on_in_a_new_folder(pcgen, run, whole, tmp_path):
    shutil.copy(run / "last.ckpt", run / "kept.ckpt")
    pcgen("fit", "--resume", run / "kept.ckpt", "--run_dir", "branch")
    assert (saved_step(run), saved_step(tmp_path / "branch")) == (7, saved_step(whole))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--resume", "run/best.ckpt"], "no optimiser state"),
        (["--resume", "run/pictures"], "has no last.ckpt"),
        (["--resume", "run", "--model.hidden", "[8, 8]"], "weights do not fit"),
        (["--resume", "run", "--model.name", "atlasnet"], "model is lshap"),
        (["--resume", "run", "--data.categories", "chair"], "does not hold the classes and shapes"),
        (["--resume", "run", "--init_from", "run"], "Give one of them"),
        ([*CLOUDS, "--run_dir", "run"], "pcgen fit --resume run"),
    ],
)
def test_what_cannot_be_resumed_is_refused_and_changes_nothing(pcgen, run, arguments, words):
    before = (run / "last.ckpt").read_bytes()
    assert words in pcgen("fit", *arguments, fails=True)
    assert (run / "last.ckpt").read_bytes() == before


def test_data_may_move_but_not_change(pcgen, tmp_path):
    data = ["--data.root", modelnet_tree(tmp_path / "ModelNet10"), "--data.categories", "all"]
    stop(*CLOUDS, *data, "--run_dir", "run", batch=1)
    moved = (tmp_path / "ModelNet10").rename(tmp_path / "moved")
    assert "If it has moved, add --data.root" in pcgen("fit", "--resume", "run", fails=True)
    pcgen("fit", "--resume", "run", "--data.root", moved)
    (moved / "chair/train/chair_0000.off").unlink()
    assert "does not hold the classes and shapes" in pcgen("fit", "--resume", "run", fails=True)


def test_a_run_has_one_writer_and_listeners_hear_the_rest_of_it(pcgen, run):
    heard = []

    class Spy(Listener):
        def begin(self, _):
            heard.append(pcgen("fit", "--resume", run, fails=True))

        def record(self, _, row):
            heard.append((row["step"], row["shapes_per_second"] > 0))

        def end(self, _, finished):
            heard.append(finished)

    fit(resume=run, listeners=[Spy()])
    assert "Another process is training" in heard[0]
    assert heard[1:] == [(10, True), True]


def test_long_epochs_are_saved_within_and_short_ones_are_not_all_saved(pcgen, tmp_path, monkeypatch):
    saved = []
    for name, interval, work in (("long", 0, 0), ("short", 180, 1e9)):
        monkeypatch.setattr(saving, "INTERVAL", interval)
        monkeypatch.setattr(saving, "WORK_PER_SAVE", work)
        run = tmp_path / name
        with in_batch(8, lambda *_, run=run: saved.append((saved_step(run), (run / "best.ckpt").exists()))):
            pcgen("fit", *CLOUDS, "--run_dir", run)
    assert saved == [(7, True), (0, False)]
    assert_same_run(tmp_path / "long", tmp_path / "short")


def test_a_loss_that_is_not_finite_names_the_step_and_shapes_and_loses_nothing(pcgen, run, whole):
    names = []

    def spoil(task, batch):
        names.extend(task.data.store.names[row] for row in batch["row"])
        batch["truth"][0, 0] = torch.nan

    with in_batch(2, spoil):
        error = pcgen("fit", "--resume", run, fails=True)
    assert f"in step 9, on the shapes {', '.join(names)}." in error
    pcgen("fit", "--resume", run)
    assert_same_run(run, whole)


def test_weights_that_are_not_finite_are_never_saved(pcgen, run):
    def spoil(task, _):
        task.model.phi.code_weight.register_hook(lambda gradient: gradient * torch.nan)

    with in_batch(3, spoil):  # The last step, whose own loss is finite
        assert "weights are not finite after step 10" in pcgen("fit", "--resume", run, fails=True)
    for name in ("best.ckpt", "last.ckpt"):
        assert all(each.isfinite().all() for each in weights(run / name).values())


def test_a_write_that_runs_out_of_room_leaves_a_run_that_resumes(pcgen, run, whole):
    resource = pytest.importorskip("resource")
    limits, size = resource.getrlimit(resource.RLIMIT_FSIZE), (run / "last.ckpt").stat().st_size
    try:
        with in_batch(1, lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (size * 9 // 10, limits[1]))):
            error = pcgen("fit", "--resume", "run", fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in error
    assert "pcgen fit --resume run" in error
    pcgen("fit", "--resume", "run")
    assert_same_run(run, whole)


def test_init_from_takes_what_fits_and_names_the_rest(pcgen, whole, tmp_path, caplog):
    changes = {"model.encoder.width": 16, "data.categories": "sofa", "optimizer.lr": 0}
    new = fit(whole / "config.yaml", changes, run_dir=tmp_path / "new", init_from=whole)
    source, taken = weights(whole / "best.ckpt"), weights(new / "last.ckpt")
    not_taken = next(message for message in caplog.messages if message.startswith("Not taken"))
    for name, value in source.items():
        assert (name.removeprefix("model.") in not_taken) == (value.shape != taken[name].shape)
    assert taken["model.phi.rest.biases.0"].equal(source["model.phi.rest.biases.0"])
    seen = [
        set(torch.load(run / "best.ckpt", weights_only=True)["pcgen"]["seen_shapes"]) for run in (whole, new)
    ]
    assert seen[0] < seen[1]


def test_a_run_records_what_it_was_made_with(pcgen, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True).strip()

    git("init", "--quiet")
    git("commit", "--allow-empty", "--message", "First")
    pcgen("fit", *CLOUDS, "--run_dir", "run", "--seed_everything", 3, "--trainer.max_steps", 1)
    record = json.loads((tmp_path / "run/run.json").read_text())
    (start,) = record["starts"]
    assert start["git"]["working_folder"] == git("rev-parse", "HEAD")
    assert start["versions"]["torch"].partition("+")[0] == torch.__version__.partition("+")[0]
    assert record["seed"] == 3
    assert record["data_fingerprint"] == json.loads(pcgen("test", "run", "--json"))["data"]["fingerprint"]
