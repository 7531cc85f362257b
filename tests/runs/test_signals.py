"""Real processes, stopped by real signals."""

import os
import random
import shlex
import signal
import time

import pytest

from pcgen.runs.checkpoint import load_checkpoint
from tests.runs.training import assert_same_run, exit_code, saved_step, started, tiny


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_signal_to_the_run_and_its_loaders_saves_it_and_says_how_to_go_on(pcgen, tmp_path, number):
    config = tiny("self_reconstruction")
    workers = ["--data.num_workers", 1]
    with started(tmp_path, "fit", *config, *workers, "--run_dir", "my run", signal_at=(7, number)) as process:
        assert exit_code(process) == 128 + number
    said = (tmp_path / "process.err").read_text()
    assert "Traceback" not in said
    assert saved_step(tmp_path / "my run") == 7
    with started(tmp_path, *shlex.split(said.splitlines()[-1].partition("To continue: pcgen")[2])) as process:
        assert exit_code(process) == 0
    with started(tmp_path, "fit", *config, "--run_dir", "whole") as process:
        assert exit_code(process) == 0
    assert_same_run(tmp_path / "my run", tmp_path / "whole")


@pytest.mark.slow
def test_50_kills_at_random_moments_lose_only_the_steps_since_the_last_checkpoint(tmp_path):
    """It saves after every step, so that many kills land within a write."""
    config = tiny(
        "phases",
        {"model": {"pretrain_share": 0.15}, "trainer": {"max_epochs": 80, "check_val_every_n_epoch": 4}},
    )
    run, rng, steps = tmp_path / "run", random.Random(0), [-1]
    for _ in range(50):
        arguments = ["--resume", run] if run.exists() else [*config, "--run_dir", run]
        with started(tmp_path, "fit", *arguments, always_save=True) as process:
            # The moment is drawn from the length of a step, so that it suits a machine of any speed.
            times = [_when_past(run, steps[-1] + more, process) for more in (0, 1)]
            time.sleep(rng.uniform(0, 2) * min(times[1] - times[0], 0.2))
            reached = saved_step(run)
            os.kill(process.pid, signal.SIGKILL)
            assert exit_code(process) == -signal.SIGKILL
        steps.append(saved_step(run))
        assert steps[-1] >= reached
        for checkpoint in run.glob("[!.]*.ckpt"):
            load_checkpoint(checkpoint)
    for arguments in (["--resume", run], [*config, "--run_dir", "whole"]):
        with started(tmp_path, "fit", *arguments) as process:
            assert exit_code(process) == 0
    assert_same_run(run, tmp_path / "whole")
    assert not list(run.rglob("*.partial*"))


def _when_past(run, step, process):
    while not ((run / "last.ckpt").exists() and saved_step(run) > step):
        assert process.is_alive(), (run.parent / "process.err").read_text()
        time.sleep(0.005)
    return time.monotonic()
