"""Training beyond one CPU process."""

import json

import numpy as np
import pytest

import pcgen as api
from tests.support import CLOUD_MODEL, FROZEN_ENCODER, TINY, options, read_csv, run_process


def test_two_processes_train_and_score_as_one_does(pcgen, tmp_path):
    trained = run_process("fit", *options(TINY, FROZEN_ENCODER), "--trainer.devices", 2, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert trained.stdout.count("Next:") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["runs"]

    # The test split has an odd size, so that a rank is padded.
    test = ["test", run, "--json", "--metrics", "fscore", "--trainer.accelerator", "cpu"]
    test += ["--data.root", "procedural:12", "--data.categories", "chair"]
    shared = run_process(*test, "--trainer.devices", 2, cwd=tmp_path)
    assert shared.returncode == 0, shared.stderr
    one, two = json.loads(pcgen(*test)), json.loads(shared.stdout)
    assert two["shapes"] == one["shapes"] == 3
    assert two["over_shapes"] == pytest.approx(one["over_shapes"], rel=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("model", [FROZEN_ENCODER, CLOUD_MODEL], ids=["image", "cloud"])
def test_a_run_learns_on_a_gpu_and_scores_the_same_on_the_cpu(pcgen, tmp_path, model, precision):
    trainer = {"trainer": {"accelerator": "cuda", "precision": precision, "max_epochs": 6}}
    pcgen("fit", *options(TINY, model, trainer), "--run_dir", "run", "--data.num_workers", 2)
    losses = [float(row["train/loss"]) for row in read_csv(tmp_path / "run/metrics.csv")]
    assert losses[-1] < 0.7 * losses[0]

    test = ["test", "run", "--json", "--trainer.accelerator"]
    gpu, cpu = (json.loads(pcgen(*test, device)) for device in ("cuda", "cpu"))
    assert gpu["over_shapes"] == pytest.approx(cpu["over_shapes"], rel=1e-3)
    example = next(tmp_path.glob("run/test/dissertation/inputs/*"))
    clouds = [api.load("run", device).predict(example) for device in ("cuda", "cpu")]
    np.testing.assert_allclose(*clouds, atol=0.01)
