"""A second run compiles nothing again."""

import os
import shutil

import pytest

from tests.support import CLOUD_MODEL, FROZEN_ENCODER, TINY, options, run_process

# Python runs this file as each process starts, the workers of `prepare` included.
_WATCHER = """
import os
from numba.core import event

class Watcher(event.Listener):
    def on_start(self, compiling):
        with open(os.environ["COMPILED"], "a") as log:
            print(compiling.data["dispatcher"].py_func.__name__, file=log)

    def on_end(self, compiling):
        pass

event.register("numba:compile", Watcher())
"""


@pytest.mark.slow
def test_commands_compile_no_kernel_twice(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(_WATCHER)
    log = tmp_path / "compiled.txt"
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "COMPILED": str(log)}
    brief = {"data": {"root": "store.h5"}, "trainer": {"max_epochs": 1}}
    completion = {"task": {"name": "completion", "partials": "crops", "train_points": 1024}}
    wide = {"model": {"hidden": [512, 64]}}  # Large enough for the folding kernels
    commands = [
        ["prepare", "procedural:8", "store.h5", "--image_size", 48, "--scans", 1],
        ["fit", *options(TINY, FROZEN_ENCODER, brief), "--run_dir", "pictures"],
        ["fit", *options(TINY, CLOUD_MODEL, completion, wide, brief), "--run_dir", "clouds"],
        ["test", "pictures", "--metrics", "emd,approxmatch,fscore", "--data.categories", "lamp"],
    ]

    def compiled(commands, **variables):
        log.write_text("")
        (folder := tmp_path / "work").mkdir()
        for command in commands:
            own_cache = {"PCGEN_CACHE": str(folder / "cache")}  # So that both passes do the same work
            done = run_process(*command, cwd=folder, env=environment | own_cache | variables)
            assert done.returncode == 0, done.stderr
        shutil.rmtree(folder)
        return log.read_text().split()

    assert compiled(commands[:1], NUMBA_CACHE_DIR=str(tmp_path / "empty")), "the watcher sees nothing"
    compiled(commands)
    assert compiled(commands) == []
