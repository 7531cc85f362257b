import os
import socket

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as Lightning imports it.

from pcgen.cli.main import main
from pcgen.ops import cuda
from pcgen.runs.fit import fit
from tests.support import CLOUD_MODEL, QUICKSTART, TINY


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["PCGEN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _wandb_stays_here(tmp_path_factory):
    """W&B is offline and has no login, and its addresses lead to a port of ours that refuses every call."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        del os.environ[name]
    home = tmp_path_factory.mktemp("wandb")
    os.environ.update({f"WANDB_{name}_DIR": str(home) for name in ("CONFIG", "DATA", "CACHE")})
    os.environ.update(
        WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", WANDB_DOCKER="", NETRC=str(home / "netrc")
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        os.environ.update(WANDB_BASE_URL=address, WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL=address)
        yield


@pytest.fixture
def interpreted_triton(monkeypatch):
    """Clouds on the CPU go to the GPU's kernels, which Triton then runs in NumPy."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        pytest.skip("the kernels run on the GPU itself")
    monkeypatch.setattr(cuda, "available", lambda device: True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, for tests that look inside it."""
    monkeypatch.setenv("PCGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def pcgen(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process. Gives standard output, or standard error if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run


@pytest.fixture(scope="session")
def image_run(tmp_path_factory):
    return fit(QUICKSTART, TINY, run_dir=tmp_path_factory.mktemp("image_run"))


@pytest.fixture(scope="session")
def cloud_run(tmp_path_factory):
    return fit(QUICKSTART, TINY, CLOUD_MODEL, run_dir=tmp_path_factory.mktemp("cloud_run"))


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Puts a real distribution, with one module and its entry points, on the import path."""

    def install(package, source, entry_points):
        info = tmp_path / "site" / f"{package}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entry_points)
        (info.parent / f"{package}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)

    return install
