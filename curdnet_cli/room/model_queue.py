"""The line of requests that wait for the model, which serves one at a time."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from curdnet_cli.archive.refusal import Refusal

T = TypeVar("T")

MAX_QUEUE = 16


class ModelQueue:
    def __init__(self) -> None:
        self._places = threading.BoundedSemaphore(MAX_QUEUE)
        # Always the same thread, since torch starts a pool of workers for each thread that calls.
        self._worker = ThreadPoolExecutor(1, "model")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the line, or refuse at once."""
        if not self._places.acquire(blocking=False):
            message = f"{MAX_QUEUE} requests are already waiting for the model. Try again shortly."
            raise Refusal("busy", message, limit=MAX_QUEUE)
        try:
            yield
        finally:
            self._places.release()

    def call(self, job: Callable[[], T]) -> T:
        return self._worker.submit(job).result()

    def close(self) -> None:
        self._worker.shutdown()
