"""Makes Lightning behave as a command should."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_NOISE = (
    ".*does not have many workers",
    r".*module\(s\) in eval mode",
    ".*LeafSpec",
    ".*`DistributedSampler`",
)


def progress_default() -> dict[str, dict[str, bool]]:
    """A config layer that keeps progress bars out of log files."""
    return {"trainer": {"enable_progress_bar": sys.stderr.isatty()}}


@contextmanager
def running_lightning() -> Iterator[None]:
    """Standard output is left for results, and advice that does not apply to pcgen is dropped."""
    from lightning.pytorch.utilities import rank_zero_only  # Slow, and a command may turn out not to need it
    from lightning.pytorch.utilities.exceptions import SIGTERMException

    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(f"{name}.utilities.rank_zero").setLevel(logging.WARNING)
    # The first rank says it all, but any may be the one that prepares.
    if getattr(rank_zero_only, "rank", 0):
        logging.getLogger("pcgen").setLevel(logging.ERROR)
        logging.getLogger("pcgen.data.prepare").setLevel(logging.INFO)
    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        for message in _NOISE:
            warnings.filterwarnings("ignore", message)
        try:
            yield
        except SIGTERMException:  # Left alone, a test would exit with 0, as if it had finished.
            sys.exit(128 + signal.SIGTERM)
