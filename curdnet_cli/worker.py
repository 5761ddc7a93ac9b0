"""A background thread that takes a step, pauses, and can be woken or stopped."""

import threading
from collections.abc import Callable


class Worker:
    """`step` gives the seconds to pause for, or None to pause until woken."""

    def __init__(self, step: Callable[[], float | None]) -> None:
        self.is_stopped = False
        self._step, self._wake = step, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self.is_stopped = True
        self._wake.set()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        while not self.is_stopped:
            self._wake.wait(self._step())
            self._wake.clear()
