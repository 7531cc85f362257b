"""How CPU kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a serial function that releases the GIL; `threads.run_in_threads` spreads it over the cores.

    Numba's own `parallel=True` is avoided: once used, it kills forked data loader workers.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        jit = {"nogil": True, "error_model": "numpy", **options}
        try:
            return numba.njit(cache=True, **jit)(function)
        except RuntimeError:  # No writable cache folder: compile again in each process.
            return numba.njit(**jit)(function)

    return compile_lazily
