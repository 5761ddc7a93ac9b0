"""The reading room's background work: removing old uploads, and indexing older cases."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from curdnet_cli.archive.arrivals import Arrivals
from curdnet_cli.archive.embeddings import Embeddings
from curdnet_cli.archive.outcomes import Outcomes
from curdnet_cli.archive.store import Archive
from curdnet_cli.errors import CurdnetError
from curdnet_cli.room.intake import describe_case
from curdnet_cli.wording.writer import ReportWriter
from curdnet_cli.worker import Worker

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 3600

Job = tuple[Callable[[], list[str]], Callable[[str], None]]
"""One function lists the cases that wait for it, and the other takes one of them."""


class Housekeeping:
    """`embed` stores a case's embedding. It is None for a model that makes none."""

    def __init__(
        self,
        archive: Archive,
        embeddings: Embeddings,
        embed: Callable[[str], object] | None,
        charset: str | None,
        writer: ReportWriter,
        further: Sequence[Job],
    ) -> None:
        self._archive, self._embeddings, self._embed = archive, embeddings, embed
        self._unreadable: set[str] = set()
        outcomes = Outcomes(archive)
        # A job takes one case at a time, so a person's draft waits for one at most.
        self._jobs: list[Job] = [
            (Arrivals(archive).undescribed, partial(describe_case, archive, charset=charset)),
            (self.waiting_for_embedding, self._embed_case),
            (archive.undigested, archive.store_digests),
            (outcomes.uncounted, partial(outcomes.count, writer=writer)),
            *further,
        ]
        self._worker = Worker(self._step)
        self._worker.start()

    def wake(self) -> None:
        self._worker.wake()

    def close(self) -> None:
        self._worker.stop()
        self._worker.join()

    def waiting_for_embedding(self) -> list[str]:
        waiting = self._embeddings.missing() if self._embed else []
        return [case_id for case_id in waiting if case_id not in self._unreadable]

    def _step(self) -> float:
        """A case that fails holds up no other. The worker tries the step again."""
        self._archive.folders.sweep()
        failure = None
        for waiting, job in self._jobs:
            for case_id in takewhile(lambda _: not self._worker.is_stopped, waiting()):
                try:
                    job(case_id)
                except Exception as error:
                    failure = error
        if failure:
            raise failure
        return _PAUSE_SECONDS

    def _embed_case(self, case_id: str) -> None:
        assert self._embed is not None
        try:
            self._embed(case_id)
        except CurdnetError as error:
            self._unreadable.add(case_id)
            cause = error.__cause__ or error
            log.warning("Case %s will not turn up as a similar case: %s", case_id, cause)
