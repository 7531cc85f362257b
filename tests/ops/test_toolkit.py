"""KeOps from torch's wheels alone. The driver is a stub, so kernels are compiled for a GPU but never run."""

import json
import os
import re
import subprocess
import sys

import pytest
import torch

from pcgen.ops import toolkit
from tests.support import write

pytestmark = pytest.mark.skipif(
    not toolkit._wheel_files() or torch.cuda.is_available(), reason="needs torch's CUDA wheels, and no GPU"
)

IDLE = """cuInit cuCtxGetCurrent cuCtxPushCurrent_v2 cuCtxSynchronize cuDevicePrimaryCtxRelease_v2
cuDevicePrimaryCtxRetain cuLaunchKernel cuMemAlloc_v2 cuMemFree_v2 cuMemcpyDtoH_v2 cuMemcpyHtoD_v2
cuGetErrorName cuModuleGetFunction cuModuleLoadDataEx cuModuleUnload"""
DRIVER = """
int cuGetExportTable() { return 500; }  /* Not found: NVRTC then does without the driver's cache. */
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDeviceGetAttribute(int *value, int which) {  /* Threads, shared memory, and compute capability 9.0 */
    *value = which == 1 ? 1024 : which == 8 ? 49152 : which == 75 ? 9 : 0;
    return 0;
}
""" + "".join(f"int {name}() {{ return 0; }}\n" for name in IDLE.split())
PREAMBLE = """
import ctypes, ctypes.util, json, os, sys, torch
from pcgen.ops import keops

# As ldconfig would answer on a machine with a driver and no toolkit.
ctypes.util._findSoname_ldconfig = {"cuda": "libcuda.so.1", "dl": "libdl.so.2"}.get
ctypes.CDLL(sys.argv[1])
torch.cuda.device_count = lambda: 0  # Only KeOps is shown the stub's GPU.
"""


def python(tmp_path, script, **environment):
    driver, source = tmp_path / "driver/libcuda.so.1", write(tmp_path / "driver/stub.c", DRIVER)
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", source, "-o", driver], check=True)
    inherited = {name: os.environ[name] for name in ("PATH", "PCGEN_CACHE")}
    result = subprocess.run(
        [sys.executable, "-c", PREAMBLE + script, driver],
        env=inherited | {"KEOPS_CACHE_FOLDER": str(tmp_path / "keops"), **environment},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.slow
def test_keops_builds_its_binder_and_a_kernel_from_the_wheels_alone(tmp_path):
    used = tmp_path / "used.txt"  # Every header and library that the compiler opens
    spy = write(tmp_path / "spy", f'#!/bin/sh\nexec g++ -H -Wl,-t "$@" -O0 >> {used} 2>&1\n')
    spy.chmod(0o755)
    script = """
before, cloud = dict(os.environ), torch.rand(2, 50, 3)
keops.squared_distances(cloud, cloud).argmin(dim=2, backend="GPU")
assert dict(os.environ) == before
print(json.dumps(open("/proc/self/maps").read()))
"""
    loaded = python(tmp_path, script, CXX=str(spy))
    (kernel,) = tmp_path.glob("keops/**/cubin_*")
    assert b"\x7fELF" in kernel.read_bytes()[:12] and b"sm_90" in kernel.read_bytes()
    assert "pykeops_nvrtc" in loaded
    for name in ("include/cuda.h", "include/nvrtc.h", "lib/libnvrtc.so", "lib/libcuda.so"):
        assert re.search(f"/toolkit/(.*/)?{name}", used.read_text())
    assert "/usr/local/cuda" not in used.read_text() + loaded


def test_a_working_toolkit_is_left_alone_and_an_incomplete_one_is_not(tmp_path):
    home = tmp_path / "cuda"
    for name, path in toolkit._wheel_files().items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).symlink_to(path)
    write(home / "include/cuda_fp16.h", "")
    (home / "lib/libcuda.so").symlink_to(tmp_path / "driver/libcuda.so.1")
    script = """
from pathlib import Path
from pcgen.ops.toolkit import wheels_to_use

home = Path(os.environ["CUDA_PATH"])
for name in ("libnvrtc.so", "libcudart.so"):
    ctypes.CDLL(home / "lib" / name)
whole = bool(wheels_to_use())
(home / "include/cuda_fp16.h").write_text('#include "crt/not_there.h"')
print(json.dumps([whole, bool(wheels_to_use())]))
"""
    assert python(tmp_path, script, CUDA_PATH=str(home), LIBRARY_PATH=str(home / "lib")) == [False, True]


def test_without_a_driver_nothing_is_supplied(monkeypatch):
    monkeypatch.setattr(toolkit, "find_library", lambda name: None)
    assert toolkit.wheels_to_use() == {}


def test_cuda_12_wheels_are_found_beside_those_of_13(tmp_path, monkeypatch):
    runtime = write(tmp_path / "nvidia/cuda_runtime/lib/libcudart.so.12", "")
    nvrtc = write(tmp_path / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "")
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    assert toolkit._wheel_files() == {
        "lib/libcudart.so": runtime,
        "include/cuda.h": tmp_path / "nvidia/cuda_runtime/include/cuda.h",
        "lib/libnvrtc.so": nvrtc,
        "include/nvrtc.h": tmp_path / "nvidia/cuda_nvrtc/include/nvrtc.h",
    }
