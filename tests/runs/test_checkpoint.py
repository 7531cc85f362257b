import shutil
import subprocess
import sys

import pytest
import torch

import pcgen as library
from tests.support import write


class Payload:
    def __reduce__(self):
        return open, ("ran", "w")


def _set(contents, path, value):
    *parents, last = path.split("/")
    for key in parents:
        contents = contents[key]
    contents[last] = value


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"payload": Payload()}, "holds pickled objects"),
        ({"pcgen/format_version": 99}, "a newer pcgen"),
        ({"pcgen/format_version": 1}, "an older pcgen"),
        ({"pcgen/config/model/name": "os.system"}, "model 'os.system', whose plugin is not installed"),
        (
            {"pcgen/config/model/encoder/name": "voxels", "pcgen/plugins/encoder voxels": "pcgen-voxels"},
            "encoder 'voxels', whose plugin is not installed. Install the package pcgen-voxels.",
        ),
        ({"pcgen/config/model/name": "mine", "pcgen/plugins/model mine": "/a/mine.py"}, "with --plugin."),
        ({"pcgen/config/model/encoder/name": "local-dir:."}, "Unknown encoder"),
        ({"pcgen/config/model/class_path": "os.system"}, "argument 'class_path'"),
        ({"pcgen/config/model/hidden": [10**6, 10**6]}, "far larger model"),
        ({"pcgen/config/model/hidden": [1] * 10**5}, "far larger model"),
        ({"pcgen/config/model/hidden": [8, 8]}, "weights do not fit"),
        ({"pcgen/points": 10**9}, "sizes are not within"),
        ({"pcgen/config": None}, "not a readable checkpoint"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_changed_checkpoint_says_what_is_wrong_and_runs_no_code(cloud_run, pcgen, tmp_path, changes, words):
    contents = torch.load(cloud_run / "best.ckpt", weights_only=True)
    for path, value in changes.items():
        _set(contents, path, value)
    torch.save(contents, tmp_path / "bad.ckpt")
    error = pcgen("test", "bad.ckpt", fails=True)
    assert error.startswith("pcgen: bad.ckpt: ")
    assert words in error
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("command", [["test"], ["fit", "--resume"]], ids=str)
def test_a_truncated_or_missing_checkpoint_says_so(cloud_run, pcgen, tmp_path, command):
    whole = (cloud_run / "last.ckpt").read_bytes()
    for size in (0, 1000, len(whole) - 1):
        assert "it is truncated" in pcgen(*command, write(tmp_path / "cut.ckpt", whole[:size]), fails=True)
    assert "No such file" in pcgen(*command, "nowhere", fails=True)


def test_a_run_that_has_no_best_yet_gives_its_last_and_says_so(cloud_run, tmp_path, caplog):
    shutil.copy(cloud_run / "last.ckpt", tmp_path)
    library.load(tmp_path)
    assert "has not been validated yet" in caplog.text


def test_loading_for_prediction_does_not_import_lightning(cloud_run):
    script = "import sys, pcgen; pcgen.load(sys.argv[1]); print('lightning' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, cloud_run], text=True) == "False\n"
