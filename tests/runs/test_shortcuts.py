"""Work that commands spare themselves must change no result."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from lightning import Trainer

from pcgen import ops
from pcgen.metrics.remembering import remembered
from pcgen.nn.image_encoder import ImageEncoder
from pcgen.runs.evaluate import evaluate
from pcgen.runs.fit import fit
from pcgen.runs.trial import open_trial
from pcgen.tasks import retrieval
from tests.runs.tiny import POINT_ENCODER, tiny_run
from tests.support import FROZEN_ENCODER, QUICKSTART, TINY

ON_CPU = {"trainer": {"accelerator": "cpu", "enable_progress_bar": False}}
FEW_POINTS = {"data": {"surface_points": 256}}


def sizes_of_calls(monkeypatch, owner, name):
    sizes, function = [], getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *given, **named: sizes.append(len(given[1])) or function(*given, **named)
    )
    return sizes


def test_a_later_test_matches_only_what_depends_on_the_model(cloud_run, cache, tmp_path, monkeypatch):
    checkpoint = shutil.copy(cloud_run / "best.ckpt", tmp_path)
    matched = sizes_of_calls(monkeypatch, ops, "approxmatch")

    def tested(**data):
        matched.clear()
        card = evaluate(checkpoint, ON_CPU, {"data": {"categories": "lamp", **data}})
        return [card[who] for who in ("typical", "floor")], sum(matched) / card["shapes"]

    (first, rows), (second, rows_again), (other, other_rows) = tested(), tested(), tested(truth="farthest")
    assert (rows, rows_again, other_rows) == (4, 2, 4)
    assert first == second != other


def test_damaged_and_undefined_results_are_computed_again(cache):
    cloud, calls = torch.rand(2, 5, 3), []

    def total(cloud):
        calls.append(1)
        return cloud.sum((1, 2))

    remembered("total", total, cloud)
    assert remembered("total", total, cloud).equal(cloud.sum((1, 2))) and len(calls) == 1
    next((cache / "scores").iterdir()).write_text("[0.")
    assert remembered("total", total, cloud).equal(cloud.sum((1, 2))) and len(calls) == 2
    for _ in range(2):
        remembered("total", total, cloud * torch.nan)
    assert len(calls) == 4


def test_retrieval_reads_the_trunk_cache_and_picks_the_same_shapes(cache, tmp_path, monkeypatch):
    views = {"data": {"categories": "chair", "batch_size": 8}, "trainer": {"max_epochs": 12}}
    once = {"trainer": {"check_val_every_n_epoch": 12}}
    run = fit(QUICKSTART, TINY, FROZEN_ENCODER, FEW_POINTS, views, once, run_dir=tmp_path / "run")
    encoded, known = (
        sizes_of_calls(monkeypatch, ImageEncoder, "run_trunk"),
        open_trial(run).data.rows("train"),
    )

    def tested(**data):
        encoded.clear()
        card = evaluate(run, ON_CPU, {"data": data}, metrics="chamfer_l2")
        return card["retrieval"], sum(encoded) - 2 * card["shapes"]  # For the scores and for the pictures

    exact, without_cache = tested(cache_gb=0)
    assert without_cache == len(known)
    monkeypatch.setattr(retrieval, "_ROUNDING", 1e-9)
    assert tested() == (exact, 1)  # One picture tells the output's shape.

    # With a cache that is far off, and a bound that owns up to it, every shape contends.
    monkeypatch.setattr(retrieval, "_ROUNDING", 1e9)
    (path,) = (cache / "trunks").iterdir()
    contents = path.read_bytes()
    path.write_bytes(contents[: 2 * len(known) * 12].ljust(len(contents), b"\1"))
    assert tested() == (exact, 1 + len(known))

    shutil.rmtree(cache / "trunks")
    assert tested() == (exact, len(known))
    assert not list((cache / "trunks").iterdir())

    monkeypatch.setenv("PCGEN_CACHE", str(run / "best.ckpt"))  # No folder can be made in a file.
    assert tested(root=str(next((cache / "stores").glob("*.h5")))) == (exact, len(known))


def test_a_training_batch_s_places_stay_on_the_host(image_run):
    data = open_trial(image_run).data
    data.trainer = Trainer(accelerator="cpu", logger=False)
    data.trainer.training = True
    batch = dict.fromkeys(["row", "view", "label", "truth"], torch.zeros(2))
    moved = data.transfer_batch_to_device(batch, torch.device("meta"), 0)
    assert {key for key, value in moved.items() if value.is_cpu} == {"row", "view"}
    assert moved.keys() == batch.keys()


def test_a_model_that_counts_classes_completes(tmp_path):
    task = {"name": "completion", "partials": "crops", "input_points": 64}
    assert (tiny_run(tmp_path, "tdpnet", task, POINT_ENCODER) / "best.ckpt").exists()


@pytest.mark.parametrize(
    ("code", "slow"),
    [
        ("import pcgen.cli.compare, pcgen.cli.prepare", "torch"),
        pytest.param(
            "import torch, pcgen.ops, pcgen.cli.predict; pcgen.ops.chamfer_distance(*torch.rand(2, 1, 9, 3))",
            "torch._dynamo",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_commands_do_not_import_what_they_can_do_without(code, slow):
    listing = f"{code}; import json, sys; print(json.dumps(list(sys.modules)))"
    assert slow not in json.loads(subprocess.check_output([sys.executable, "-c", listing]))
