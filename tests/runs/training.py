"""Tiny runs of every task, and real processes that start quickly."""

import itertools
import multiprocessing
import os
import signal
import socket
import sys
from contextlib import contextmanager
from unittest import mock

import torch

from pcgen.cli.main import main
from pcgen.runs import saving
from pcgen.runs.recorder import Recorder
from pcgen.tasks import Task
from tests.support import FROZEN_ENCODER, TINY, options, read_csv, small_arguments, weights

_SMALL = {"data": {"image_size": 32, "surface_points": 256, "batch_size": 3}}
_POINTNET = {"name": "pointnet", "width": 32}
_EPISODES = {"novel": "lamp", "shots": [1, 2], "train_shots": 2, "queries": 2, "train_episodes": 5}


def model(name, **arguments):
    return {"model": {"name": name, **small_arguments(name), **arguments}}


def tiny(case, *more):
    """Options for two epochs of five steps, or for TDPNet's two and two."""
    layers = {
        "self_reconstruction": [{"task": "self_reconstruction", "model": {"encoder": _POINTNET}}],
        "single_view": [FROZEN_ENCODER],
        "few_shot": [FROZEN_ENCODER, model("fspg"), {"task": {"name": "few_shot", **_EPISODES}}],
        "completion": [
            {"task": {"name": "completion", "input_points": 64}},
            model("pcn", encoder=_POINTNET),
        ],
        "phases": [FROZEN_ENCODER, model("tdpnet", pretrain_share=0.5), {"trainer": {"max_epochs": 4}}],
    }
    return options(TINY, _SMALL, {"trainer": {"max_time": None}}, *layers[case], *more)


CASES = ("self_reconstruction", "single_view", "few_shot", "completion", "phases")


def assert_same_run(run, other):
    for name in ("last.ckpt", "best.ckpt"):
        torch.testing.assert_close(weights(run / name), weights(other / name), rtol=0, atol=0)
    untimed = [
        [
            {key: value for key, value in row.items() if "second" not in key}
            for row in read_csv(each / "metrics.csv")
        ]
        for each in (run, other)
    ]
    assert untimed[0] == untimed[1]


def saved_step(run):
    return torch.load(run / "last.ckpt", weights_only=True)["global_step"]


@contextmanager
def in_batch(number, action):
    """Calls `action(task, batch)` as this process starts its `number`th batch."""
    counter, plain = itertools.count(1), Task.on_train_batch_start

    def start(task, batch, index):
        plain(task, batch, index)
        if next(counter) == number:
            action(task, batch)

    with mock.patch.object(Task, "on_train_batch_start", start):
        yield


def _command(arguments, folder, environment, name, signal_at, always_save):
    os.chdir(folder)
    os.setpgrp()
    os.environ.update(environment)
    torch.set_num_threads(1)
    multiprocessing.set_start_method(None, force=True)  # Loaders start as they do in a plain command.
    for stream, suffix in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{name}.{suffix}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream)
    if always_save:
        saving.INTERVAL = saving.WORK_PER_SAVE = 0
    plain_close = Recorder.close

    def close(recorder):
        torch.save(dict(recorder.task.named_parameters()), f"{name}.weights")
        plain_close(recorder)

    Recorder.close = close
    with in_batch(signal_at[0], lambda *_: os.killpg(0, signal_at[1])):
        sys.exit(main([str(each) for each in arguments]))


@contextmanager
def started(folder, *arguments, environment=None, name="process", signal_at=(0, 0), always_save=False):
    """A `pcgen` command in a process group of its own, forked from a process that has done the imports.

    It leaves its output in `name`.out and .err, and its last parameters in `name`.weights. `signal_at` is a
    batch's number, and the signal that the group then gets.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["pcgen.cli.fit", "pcgen.cli.test", "pcgen.nn.image_encoder", "torch._dynamo", "sklearn.cluster"]
    )
    environment = {"PCGEN_CACHE": os.environ["PCGEN_CACHE"], **(environment or {})}
    process = context.Process(
        target=_command, args=(arguments, folder, environment, name, signal_at, always_save)
    )
    process.start()
    try:
        yield process
    finally:
        if process.is_alive():
            os.kill(process.pid, signal.SIGKILL)
        process.join()


def exit_code(process):
    process.join(300)
    return process.exitcode


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])
