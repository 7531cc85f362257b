"""The little that KeOps needs of a CUDA toolkit, put together from torch's own wheels where there is none."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import torch

# The real header needs others that the wheels lack. Outside float16 formulas, KeOps only moves this type.
_HALF_HEADER = "struct alignas(4) half2 { unsigned short x, y; };\n"


def compiler() -> str | None:
    """The one that KeOps picks."""
    return shutil.which(os.environ.get("CXX") or "g++") or shutil.which("g++")


def wheels_to_use() -> dict[str, Path]:
    """The wheels' files by their names in a toolkit. None where they are not needed, or would not help."""
    wheels = _wheel_files()
    return wheels if wheels and compiler() and find_library("cuda") and not _has_toolkit() else {}


def assemble(wheels: dict[str, Path], folder: Path) -> dict[str, str]:
    """Lay out a toolkit in `folder`, and give the environment in which KeOps finds it."""
    links = wheels | {"lib/libcuda.so": _loaded("cuda")}  # Some drivers come without this name, too.
    shutil.rmtree(folder, ignore_errors=True)
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    (folder / "include/cuda_fp16.h").write_text(_HALF_HEADER)
    # These are asked for by name, which the loader knows only once it has had their paths.
    nvrtc = wheels["lib/libnvrtc.so"]
    for library in (*nvrtc.parent.glob("libnvrtc-builtins.so.*"), nvrtc, wheels["lib/libcudart.so"]):
        ctypes.CDLL(str(library))
    search = filter(None, [str(folder / "lib"), os.environ.get("LIBRARY_PATH")])
    return {"CUDA_PATH": str(folder), "LIBRARY_PATH": os.pathsep.join(search)}


def _wheel_files() -> dict[str, Path]:
    """CUDA 13's wheels share the folder nvidia/cu13, and CUDA 12's have one each."""
    major, spec = (torch.version.cuda or "").partition(".")[0], find_spec("nvidia")
    roots = [Path(root) for root in spec.submodule_search_locations or ()] if spec else []
    files: dict[str, Path] = {}
    for library, header in (("libcudart.so", "include/cuda.h"), ("libnvrtc.so", "include/nvrtc.h")):
        found = [path for root in roots for path in root.glob(f"*/lib/{library}.{major}")]
        if not found:
            return {}
        files |= {f"lib/{library}": found[0], header: found[0].parent.parent / header}
    return files


def _has_toolkit() -> bool:
    """Whether an empty library builds with the headers and libraries that KeOps would find by itself."""
    try:
        driver, nvrtc, _ = map(_loaded, ("cuda", "nvrtc", "cudart"))
    except OSError:
        return False
    homes = [os.environ.get(name) for name in ("CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX")]
    versioned = sorted(map(str, Path("/usr/local").glob("cuda-*")), reverse=True)
    includes = [
        Path(home, "include") for home in (*homes, "/usr/local/cuda", *versioned, "/opt/cuda") if home
    ]
    include = [f"-I{each}" for each in includes if (each / "cuda.h").exists() and (each / "nvrtc.h").exists()]
    source = b"#include <cuda.h>\n#include <nvrtc.h>\n#include <cuda_fp16.h>\n"
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            str(compiler()),
            "-shared",
            "-fPIC",
            "-xc++",
            "-",
            *include[:1],
            "-o",
            f"{scratch}/trial.so",
        ]
        command += [f"-L{driver.parent}", f"-L{nvrtc.parent}", "-lcuda", "-lnvrtc"]
        return subprocess.run(command, input=source, capture_output=True).returncode == 0


def _loaded(name: str) -> Path:
    """The file that the loader gives for a library. That is a wheel's, if torch has loaded one already."""
    if not (soname := find_library(name)):
        raise OSError(f"lib{name} was not found")
    link_map = ctypes.POINTER(ctypes.c_char_p)()  # Its second field is the path.
    handle = ctypes.c_void_p(ctypes.CDLL(soname)._handle)
    ctypes.CDLL(None).dlinfo(handle, 2, ctypes.byref(link_map))  # RTLD_DI_LINKMAP
    return Path(os.fsdecode(link_map[1])).absolute()
