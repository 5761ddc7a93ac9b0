"""Progress on standard error: a bar in a terminal, an occasional line in a log."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

from curdnet_cli.commands.console import err, warn
from curdnet_cli.progress import Progress, T

LOG_EVERY_SECONDS = 30


class TerminalProgress(Progress):
    def track(self, items: Iterable[T], total: int, label: str) -> Iterator[T]:
        if err.is_terminal:
            from rich.progress import track

            yield from track(items, label, total=total, console=err, transient=True)
            return
        start = logged = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if now - logged >= LOG_EVERY_SECONDS:
                logged = now
                left = timedelta(seconds=round((now - start) / done * (total - done)))
                self.note(f"{label}: {done}/{total}, {left} left")

    def note(self, message: str) -> None:
        err.print(message, soft_wrap=True)

    def warn(self, message: str) -> None:
        warn(message)
