"""How CPU kernels are compiled."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a serial function that releases the GIL; `threads.run_in_threads` spreads it over the cores.

    Numba's own `parallel=True` is avoided: once used, it kills forked data loader workers.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        # Numba's cache watches only the kernel's own file, not the files that it calls into.
        function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):08x}"
        jit = {"nogil": True, "error_model": "numpy", **options}
        try:
            return numba.njit(cache=True, **jit)(function)
        except RuntimeError:  # No writable cache folder: compile again in each process.
            return numba.njit(**jit)(function)

    return compile_lazily


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it. It cannot allocate, and Python cannot call it.

    Without reference counts and wrappers, it compiles sooner and passing it an array costs nothing.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, **bare)(function)


@cache
def _checksum(folder: Path) -> int:
    """Changes with any file in `folder` that holds compiled code."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"numba" in source or b"kernel" in source))
