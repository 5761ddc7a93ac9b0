"""The reading room: one model and one archive, and what a person can do with them."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from curdnet_cli.archive.catalogue import Catalogue
from curdnet_cli.archive.records import Case, Edit, LesionBox, Upload
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.store import Archive
from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE
from curdnet_cli.room.housekeeping import Housekeeping
from curdnet_cli.room.intake import draft_exam, made_up_exam_id
from curdnet_cli.room.model_queue import ModelQueue
from curdnet_cli.room.past_cases import PastCase, PastCases
from curdnet_cli.room.pictures import frame_size
from curdnet_cli.room.signing import SigningWarning, check_signable, signing_warnings

if TYPE_CHECKING:
    from curdnet_cli.drafting.drafter import Drafter

SIMILAR_CASES = 5


class ReadingRoom:
    def __init__(self, drafter: "Drafter", dataset: Dataset | None, archive: Archive) -> None:
        self.drafter, self.archive = drafter, archive
        self.catalogue = Catalogue(archive, drafter.id)
        self.past = PastCases(archive, self.catalogue, drafter.bank, dataset)
        self.queue = ModelQueue()
        embed = self._embed if drafter.can_retrieve else None
        self.housekeeping = Housekeeping(archive, self.catalogue, embed)

    def close(self) -> None:
        self.housekeeping.close()
        self.queue.close()

    def draft(
        self, uploads: Sequence[Upload], options: DraftOptions, exam_id: str | None = None
    ) -> Case:
        """Draft a new case. The caller holds a place in the queue.

        `exam_id` serves where the files give none.
        """
        if not uploads:
            raise Refusal("no_images", "A case needs at least one image.")
        if len(uploads) > MAX_IMAGES_PER_CASE:
            message = f"A case has at most {MAX_IMAGES_PER_CASE} images, not {len(uploads)}."
            raise Refusal("too_many_images", message, limit=MAX_IMAGES_PER_CASE)
        case_id, files = self.archive.receive(uploads)
        stored = dict(zip(self.archive.locate(case_id, files), files, strict=True))
        exam_id = exam_id or made_up_exam_id(case_id)
        try:
            exam, embedding = self.queue.call(
                partial(draft_exam, self.drafter, stored, options, exam_id)
            )
            self.archive.add(case_id, exam)
        except Exception:
            self.archive.discard(case_id)
            raise
        if embedding is not None:
            self.catalogue.store_embedding(case_id, embedding)
        return self.archive.case(case_id)

    def draft_again(
        self,
        case_id: str,
        added: Sequence[Upload],
        removed: Collection[int],
        options: DraftOptions,
    ) -> Case:
        """A new case from an unsaved one's files. The old one stays, so the step can be undone."""
        old, paths = self.archive.case(case_id), self.archive.image_paths(case_id)
        if old["version"]:
            raise Refusal("already_saved", "This case has been saved, so its images are fixed.")
        if not set(removed) <= set(range(len(paths))):
            raise Refusal("not_found", "The case has no such image.")
        images = zip(old["images"], paths, strict=True)
        kept = [image for number, image in enumerate(images) if number not in removed]
        # What the DICOM files brought along goes when the last of them does.
        if kept and (not removed or gather_exam(path for _, path in kept).exam_id):
            reports = self.archive.structured_report_paths(case_id)
            kept += zip(old["structured_reports"], reports, strict=True)
        made_up = None if gather_exam(paths).exam_id else old["exam_id"]
        with ExitStack() as files:
            uploads = [Upload(name, files.enter_context(path.open("rb"))) for name, path in kept]
            return self.draft([*uploads, *added], options, made_up)

    def save(self, case_id: str, version: int, edit: Edit) -> Case:
        if edit.signer is not None:
            check_signable(edit)
        self._check_boxes(case_id, edit.boxes or [])
        case = self.catalogue.save(case_id, version, edit)
        if case["model_id"] != self.drafter.id:
            self.housekeeping.wake()
        return case

    def warn_before_signing(
        self, case_id: str, edit: Edit, seen: Sequence[str]
    ) -> list[SigningWarning]:
        """`seen` are the ids of past cases that the reader was shown, beside the most similar."""
        case, past = self.archive.case(case_id), self.past.named(list(seen))
        with suppress(Refusal):  # a model with no matcher, or a busy one, must not stop a signer
            past += self.similar(case_id, SIMILAR_CASES)
        return signing_warnings(case, edit, past)

    def similar(self, case_id: str, k: int) -> list[PastCase]:
        """The signed cases and training cases whose images are most like this case's."""
        if not self.drafter.can_retrieve:
            message = "This model was trained without a matcher, so it cannot find similar cases."
            raise Refusal("no_matcher", message)
        embedding = self.archive.embedding(case_id, self.drafter.id)
        if embedding is None:
            with self.queue.place():
                embedding = self._embed(case_id)
        return [case for case in self.past.nearest(embedding, k + 1) if case.id != case_id][:k]

    def _embed(self, case_id: str) -> np.ndarray:
        paths = self.archive.image_paths(case_id)
        try:
            embedding = self.queue.call(partial(self.drafter.examine, paths)).embedding
        except CurdnetError as error:
            raise Refusal("unreadable_images", "This case's images cannot be read.") from error
        assert embedding is not None
        self.catalogue.store_embedding(case_id, embedding)
        return embedding

    def _check_boxes(self, case_id: str, boxes: Sequence[LesionBox]) -> None:
        case, paths = self.archive.case(case_id), self.archive.image_paths(case_id)
        lesions = range(len(case["draft"].get("lesions", ())))
        for box in boxes:
            if box in case.get("boxes", ()):
                continue
            left, top, right, bottom = box["box"]
            try:
                width, height = frame_size(paths[box["image"]], box["frame"])
            except (IndexError, Refusal):
                width = height = 0
            if not (0 <= left < right <= width and 0 <= top < bottom <= height):
                place = f"frame {box['frame']} of image {box['image']}"
                raise Refusal("bad_box", f"The box {box['box']} does not lie within {place}.")
            if box["lesion"] not in (None, *lesions):
                raise Refusal("bad_box", f"The draft has no lesion {box['lesion']}.")
