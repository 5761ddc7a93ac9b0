"""Sharing the processor among frames."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 4  # more would wait on Python's lock


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `map`, with torch's threads divided among a few items at a time.

    One frame is too small a job to share well, and much of it is NumPy's and OpenCV's.
    """
    threads = torch.get_num_threads()
    workers = min(threads, _MOST_WORKERS)
    if workers == 1:
        yield from map(function, items)
        return

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call would overwrite what is set before it
        torch.set_num_threads(threads // workers)

    running: deque[Future[Result]] = deque()
    try:
        # NumPy's own threads would spin after each product, on the cores that torch needs.
        with (
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(workers, initializer=take_share) as pool,
        ):
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        torch.set_num_threads(threads)  # the workers have changed it for threads yet to start
