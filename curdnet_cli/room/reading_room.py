"""The reading room: one model and one archive, and what a person can do with them."""

import logging
import sqlite3
import threading
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from curdnet_cli.archive.catalogue import Catalogue
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.store import Archive, Edit, Upload
from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.exam import MixedExamError
from curdnet_cli.room.model_queue import ModelQueue
from curdnet_cli.room.training_cases import PastCase, TrainingCases
from curdnet_cli.text.sentences import PLACEHOLDER

if TYPE_CHECKING:
    from curdnet_cli.drafting.drafter import Drafter

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600


class ReadingRoom:
    def __init__(self, drafter: "Drafter", dataset: Dataset | None, archive: Archive) -> None:
        self.drafter, self.archive = drafter, archive
        self.catalogue = Catalogue(archive, drafter.id)
        self.training = TrainingCases(drafter, dataset)
        self.queue = ModelQueue()
        self._unreadable: set[str] = set()
        self._wake, self._closed = threading.Event(), False
        self._housekeeper = threading.Thread(target=self._housekeeping, daemon=True)
        self._housekeeper.start()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._housekeeper.join()
        self.queue.close()

    def draft(
        self, uploads: Sequence[Upload], organ: str | None, decode: str | None
    ) -> dict[str, Any]:
        """Draft a new case. The caller holds a place in the queue."""
        case_id, images = self.archive.receive(uploads)
        paths = self.archive.locate(case_id, images)
        stored = dict(zip(paths, images, strict=True))

        def work() -> tuple[Any, Any]:
            exam = self.drafter.examine(paths)
            return exam, self.drafter.draft(exam, DraftOptions(organ, decode))

        def with_uploaded_names(message: str) -> str:
            # Last first, since the path of image 1 can begin the path of image 10.
            for path, image in reversed(stored.items()):
                message = message.replace(str(path), image["name"])
            return message

        try:
            exam, draft = self.queue.call(work)
        except Exception as error:
            self.archive.discard(case_id)
            if isinstance(error, Refusal) or not isinstance(error, CurdnetError):
                raise
            code = error.code if isinstance(error, MixedExamError) else "cannot_draft"
            raise Refusal(code, with_uploaded_names(str(error))) from error
        for path in exam.files.structured_reports:
            path.unlink()
        self.archive.add(
            case_id,
            [stored[path] for path in exam.files.images],
            exam_id=exam.files.exam_id or f"{date.today():%Y%m%d}-{case_id[:6].upper()}",
            patient=exam.files.patient,
            model_id=self.drafter.id,
            draft=asdict(draft),
        )
        if exam.embedding is not None:
            self.catalogue.store_embedding(case_id, exam.embedding)
        return self.archive.case(case_id)

    def save(self, case_id: str, version: int, edit: Edit) -> dict[str, Any]:
        if edit.signer is not None:
            if not edit.signer:
                raise Refusal("name_needed", "Signing needs the signer's name.")
            if not edit.report.strip():
                raise Refusal("empty_report", "An empty report cannot be signed.")
            if blanks := dict.fromkeys(PLACEHOLDER.findall(edit.report)):
                message = f"Fill in or remove {', '.join(blanks)} before signing."
                raise Refusal("unfilled_placeholder", message)
        case = self.catalogue.save(case_id, version, edit)
        if case["model_id"] != self.drafter.id:
            self._wake.set()
        return case

    def similar(self, case_id: str, k: int) -> list[PastCase]:
        """The signed cases and training cases whose images are most like this case's."""
        if not self.drafter.can_retrieve:
            message = "This model was trained without a matcher, so it cannot find similar cases."
            raise Refusal("no_matcher", message)
        embedding = self.archive.embedding(case_id, self.drafter.id)
        if embedding is None:
            with self.queue.place():
                embedding = self._embed(case_id)
        trained = self.drafter.bank.nearest(embedding, k + 1) if self.drafter.bank else []
        scores = self.catalogue.nearest(embedding, k + 1)
        # An exported case keeps its id in the next model's bank. The archive has the newer text.
        archived = {case["id"] for case in self.archive.summaries([c.id for c in trained])}
        found = [_signed(case, scores[case["id"]]) for case in self.archive.summaries(list(scores))]
        found += [self.training.summary(c.id, c.score) for c in trained if c.id not in archived]
        found.sort(key=lambda case: -(case.score or 0))
        return [case for case in found if case.id != case_id][:k]

    def search_past(self, query: str, limit: int, offset: int) -> tuple[int, list[PastCase]]:
        """How many cases match, and a page of them: signed ones newest first, then training's."""
        end = offset + limit
        count, signed = self.catalogue.find(query, slice(offset, end), signed=True)
        rest = slice(max(offset - count, 0), max(end - count, 0))
        more, trained = self.training.find(query, rest)
        return count + more, [*map(_signed, signed), *trained]

    def waiting_for_embedding(self) -> list[str]:
        if not self.drafter.can_retrieve:
            return []
        return [case for case in self.catalogue.unembedded() if case not in self._unreadable]

    def _embed(self, case_id: str) -> np.ndarray:
        paths = self.archive.image_paths(case_id)
        embedding = self.queue.call(partial(self.drafter.examine, paths)).embedding
        assert embedding is not None
        self.catalogue.store_embedding(case_id, embedding)
        return embedding

    def _housekeeping(self) -> None:
        while not self._closed:
            try:
                self.archive.sweep()
                self._embed_signed_cases()
            except (OSError, sqlite3.OperationalError) as error:
                log.warning("The archive cannot be written to: %s", error)
            self._wake.wait(_SWEEP_SECONDS)
            self._wake.clear()

    def _embed_signed_cases(self) -> None:
        """One case at a time, so that a person's draft waits for one case at most."""
        for case_id in self.waiting_for_embedding():
            if self._closed:
                return
            try:
                self._embed(case_id)
            except CurdnetError as error:
                self._unreadable.add(case_id)
                log.warning("Case %s will not turn up as a similar case: %s", case_id, error)


def _signed(case: dict[str, Any], score: float | None = None) -> PastCase:
    names = case["id"], case["exam_id"], case["organ"]
    return PastCase("archive", *names, case["report"], case["image_count"], score)
