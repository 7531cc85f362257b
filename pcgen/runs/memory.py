"""The allocator setting that a network on a CPU needs."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and the next step faults every page in again.

    That takes nearly half of a decoder's time. From here on, the process keeps what it frees, for reuse.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
