"""Ctrl-C and SIGTERM, put off until the run can be saved."""

import signal
import threading
import time
from typing import Any

STOPS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """Notes a signal, and does no more: a handler can run in the middle of a step or of a collective."""

    def __init__(self) -> None:
        self.number = 0
        self._since = 0.0
        self._handlers: dict[int, Any] = {}

    def listen(self) -> None:
        if threading.current_thread() is threading.main_thread():  # No other may set handlers.
            self._handlers = {number: signal.signal(number, self._note) for number in STOPS}

    def close(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if not self.number:
            self.number, self._since = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._since > 1:  # Sooner is a wrapper's echo.
            raise KeyboardInterrupt


def ignore_stops(worker: int) -> None:
    """Terminals and SLURM signal loader processes too, whose death would end the run before it is saved."""
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
