"""The reading room: one model and one archive, and what a person can do with them."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from curdnet_cli.archive.arrivals import Arrivals
from curdnet_cli.archive.embeddings import Embeddings
from curdnet_cli.archive.lists import boxes_of, drafted_boxes, unique_names
from curdnet_cli.archive.records import Edit, LesionBox, SavedCase, Upload
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.signed_lesions import SignedLesions
from curdnet_cli.archive.store import Archive, check_current, is_repeated
from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.hospital.delivery import DeliveryWorkers
from curdnet_cli.hospital.settings import AE_TITLE, NO_SETTINGS, HospitalSettings
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE
from curdnet_cli.room.comparing import Comparing
from curdnet_cli.room.housekeeping import Housekeeping
from curdnet_cli.room.intake import (
    describe_case,
    draft_exam,
    headers_of_one_patient,
    made_up_exam_id,
)
from curdnet_cli.room.logins import Logins
from curdnet_cli.room.model_queue import ModelQueue
from curdnet_cli.room.past_cases import PastCase, PastCases
from curdnet_cli.room.people import AT_THE_MACHINE, Person
from curdnet_cli.room.pictures import frame_size
from curdnet_cli.room.pointing import lesion_at
from curdnet_cli.room.presence import Presence
from curdnet_cli.room.reception import QUIET_SECONDS, Reception
from curdnet_cli.room.signing import (
    SigningWarning,
    check_confirmed,
    check_signable,
    signing_warnings,
)
from curdnet_cli.wording.exam_list import ListedLesion

if TYPE_CHECKING:
    from curdnet_cli.drafting.drafter import Drafter


@dataclass(frozen=True)
class RoomOptions:
    """How the room is tied into a hospital."""

    settings: HospitalSettings = NO_SETTINGS
    receives: bool = False
    ae_title: str = AE_TITLE
    quiet_seconds: float = QUIET_SECONDS


class ReadingRoom:
    def __init__(
        self,
        drafter: "Drafter",
        dataset: Dataset | None,
        archive: Archive,
        options: RoomOptions | None = None,
    ) -> None:
        self.drafter, self.archive, self.options = drafter, archive, options or RoomOptions()
        self.logins, self.presence = Logins(archive), Presence()
        self._charset = self.options.settings.assumed_charset
        archive.findings.use_lexicon(drafter.language, drafter.lexicon)
        self.embeddings = Embeddings(archive, drafter.embedding_id)
        self.past = PastCases(archive, self.embeddings, drafter.bank, dataset)
        self.queue = ModelQueue()
        lesions = SignedLesions(archive, drafter.embedding_id)
        self.comparing = Comparing(
            drafter, archive, self.queue, self.past, self.embeddings, lesions
        )
        embed = self.comparing.embed if drafter.can_retrieve else None
        jobs = [(lesions.missing, self.comparing.embed_signed_lesions)] if drafter.finder else []
        self.housekeeping = Housekeeping(
            archive, self.embeddings, embed, self._charset, drafter.writer, jobs
        )
        quiet_seconds = self.options.quiet_seconds
        self.reception = Reception(drafter, archive, self.embeddings, self.queue, quiet_seconds)
        self.delivery = DeliveryWorkers(archive, self.options.settings, self.options.ae_title)

    def close(self) -> None:
        self.delivery.close()
        self.reception.close()
        self.housekeeping.close()
        self.queue.close()

    def draft(
        self, uploads: Sequence[Upload], options: DraftOptions, exam_id: str | None = None
    ) -> SavedCase:
        """Draft a new case. The caller holds a place in the queue.

        `exam_id` serves where the files give none.
        """
        _check_count(len(uploads))
        case_id, files = self.archive.folders.receive(uploads)
        stored = dict(zip(self.archive.folders.locate(case_id, files), files, strict=True))
        exam_id = exam_id or made_up_exam_id(case_id)
        try:
            exam, embedding = self.queue.call(
                partial(draft_exam, self.drafter, stored, options, exam_id)
            )
            self.archive.add(case_id, exam)
            describe_case(self.archive, case_id, self._charset)
        except Exception:
            self.archive.folders.discard(case_id)
            raise
        if embedding is not None:
            self.embeddings.store(case_id, embedding)
        return self.archive.case(case_id)

    def draft_again(
        self,
        case_id: str,
        added: Sequence[Upload],
        removed: Collection[int],
        options: DraftOptions,
    ) -> SavedCase:
        """A new case from an unsaved one's files. The old one stays, so the step can be undone."""
        old, paths = self.archive.case(case_id), self.archive.image_paths(case_id)
        _check_unsaved(old)
        _check_uploaded(old)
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

    def add_images(self, case_id: str, uploads: Sequence[Upload], who: Person) -> SavedCase:
        """Add to an upload, saved or not. The caller holds a place in the queue."""
        case = self.archive.case(case_id)
        _check_uploaded(case)
        _check_count(len(uploads), len(case["images"]))
        self.queue.call(partial(self._add_images, case_id, uploads, who))
        return self.archive.case(case_id)

    def _add_images(self, case_id: str, uploads: Sequence[Upload], who: Person) -> None:
        """This runs in the model's one thread, so two additions cannot overlap."""
        arrivals, folders = Arrivals(self.archive), self.archive.folders
        old = arrivals.to_draft(case_id)
        try:
            added = folders.write(case_id, uploads, [file["name"] for file in old.files.values()])
            files = old.files | dict(zip(folders.locate(case_id, added), added, strict=True))
            exam, embedding = draft_exam(self.drafter, files, DraftOptions(**old.options), "")
            headers = headers_of_one_patient(files, self._charset)
            # A file that is now left out would shift the numbers that outlines name images by.
            had = [old.files[path] for path in self.archive.image_paths(case_id)]
            if exam.images[: len(had)] != had:
                raise Refusal("cannot_draft", "These files do not go with the exam's own.")
            arrivals.record_added(case_id, exam, who.name)
        finally:
            folders.keep_only(case_id, arrivals.to_draft(case_id).files)
        arrivals.describe(case_id, headers)
        if embedding is not None:
            self.embeddings.store(case_id, embedding)

    def draft_received(self, case_id: str, options: DraftOptions) -> SavedCase:
        """Draft an exam of the worklist again, in place. The caller holds a place in the queue."""
        case = self.archive.case(case_id)
        _check_unsaved(case)
        if not case["received"]:
            raise Refusal("bad_request", "An upload is drafted again with `from` in POST /cases.")
        if not self.reception.draft(Arrivals(self.archive).to_draft(case_id), options):
            message = "This exam changed while it was drafted. Look at it again."
            raise Refusal("exam_changed", message, case=self.archive.case(case_id))
        return self.archive.case(case_id)

    def save(
        self,
        case_id: str,
        version: int,
        edit: Edit,
        who: Person = AT_THE_MACHINE,
        revision: int | None = None,
        seen: Sequence[str] = (),
        confirmed: Collection[str] = (),
    ) -> SavedCase:
        """The only way to save or sign. A signer must have `confirmed` each warning's code."""
        case = self.archive.case(case_id)
        if edit.exam_list:  # a category that is worked out is never taken from the sender
            listed = self.drafter.writer.write(edit.exam_list).exam_list
            edit = replace(edit, exam_list=listed, boxes=boxes_of(listed, case))
        if edit.signer is not None:
            edit = who.signing(edit)
            check_signable(self.drafter.writer, edit)
        if is_repeated(case, version, edit):
            return case
        check_current(case, version, revision)
        self._check_boxes(case, edit.boxes or [])
        if edit.signer:
            if revision is None:
                _check_drafted_once(case)
            check_confirmed(self.warn_before_signing(case_id, edit, seen), confirmed)
            revision = case["revision"]  # the warnings hold only for the files that it had
        destinations = self.delivery.destinations
        case = self.archive.save(case_id, version, edit, who.name, revision, destinations)
        if edit.signer:
            self.embeddings.refresh(case_id)
            self.delivery.wake()
        if case["model_id"] != self.drafter.id or (edit.signer and edit.boxes):
            self.housekeeping.wake()
        return case

    def delete(self, case_id: str, version: int, name: str, reason: str, who: Person) -> None:
        """`name` serves for someone with no account."""
        case = self.archive.case(case_id)
        check_current(case, version)
        who.check_may_delete(case)
        self.archive.delete(case_id, version, who.full_name or name, reason, who.name)
        self.embeddings.refresh(case_id)

    def let_stand(self, case_id: str, version: int, revision: int, who: Person) -> SavedCase:
        """A signer has looked at the files that came late, and the signed report still holds."""
        who.require("signer")
        with self.archive.database.transaction():
            case = _signed(self.archive.case(case_id))
            check_current(case, version, revision)
            self.archive.worklist.note_review(case_id)
            self.archive.audit.record(who.name, "reviewed", case_id, "late files change nothing")
        return self.archive.case(case_id)

    def send_again(self, case_id: str, who: Person) -> SavedCase:
        """Queue the last signed version for each destination that refused it or never had it."""
        who.require("signer", "admin")
        with self.archive.database.transaction():
            version = _signed(self.archive.case(case_id))["signed_version"] or 0
            self.archive.outbox.post(case_id, version, self.delivery.destinations)
            self.archive.audit.record(who.name, "resent", case_id, f"version {version}")
        self.delivery.wake()
        return self.archive.case(case_id)

    def warn_before_signing(
        self, case_id: str, edit: Edit, seen: Sequence[str]
    ) -> list[SigningWarning]:
        """`seen` are the ids of past cases that the reader was shown, beside the most similar."""
        case, past = self.archive.case(case_id), self.past.named(list(seen))
        with suppress(Refusal):  # a model with no matcher, or a busy one, must not stop a signer
            past += self.comparing.cases(case_id)
        return signing_warnings(self.archive, self.drafter.writer, case, edit, past)

    def similar_lesions(self, case_id: str, box: LesionBox, organ: str, k: int) -> list[PastCase]:
        """The caller holds a place in the queue."""
        self._check_boxes(self.archive.case(case_id), [box])
        return self.comparing.lesions(case_id, box, organ, k)

    def outline_at(
        self, case_id: str, image: int, frame: int, point: tuple[float, float], organ: str
    ) -> ListedLesion:
        """The lesion that the reader points to. The caller holds a place in the queue."""
        paths, names = self.archive.image_paths(case_id), self.archive.case(case_id)["images"]
        if image >= len(paths):
            raise Refusal("not_found", "The case has no such image.")
        place = paths[image], unique_names(names)[image], frame, point
        return self.queue.call(partial(lesion_at, self.drafter, *place, organ))

    def _check_boxes(self, case: SavedCase, boxes: Sequence[LesionBox]) -> None:
        paths = self.archive.image_paths(case["id"])
        lesions = range(len(case["draft"].get("lesions", ())))
        known = [*case.get("boxes", ()), *drafted_boxes(case["draft"])]
        for box in boxes:
            if box in known:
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


def _check_count(new: int, kept: int = 0) -> None:
    if not new:
        raise Refusal("no_images", "Send at least one image, as the multipart files `images`.")
    if kept + new > MAX_IMAGES_PER_CASE:
        message = f"A case has at most {MAX_IMAGES_PER_CASE} images, not {kept + new}."
        raise Refusal("too_many_images", message, limit=MAX_IMAGES_PER_CASE)


def _check_uploaded(case: SavedCase) -> None:
    if case["received"]:
        raise Refusal("was_received", "This exam came by DICOM, so its images come that way too.")


def _check_unsaved(case: SavedCase) -> None:
    if case["version"]:
        raise Refusal("already_saved", "This case has been saved, so it can only gain images.")


def _check_drafted_once(case: SavedCase) -> None:
    """A received exam's revision counts its files and its drafts."""
    files = len(case["images"]) + len(case["structured_reports"])
    if case["revision"] > (files + 1 if case["received"] else 0):
        message = "This exam has changed since its first draft. Send the `revision` that was read."
        raise Refusal("exam_changed", message, case=case)


def _signed(case: SavedCase) -> SavedCase:
    if not case["signed_version"]:
        raise Refusal("not_signed", "This case has no signed report.")
    return case
