"""The JSON API. docs/api.md describes each route."""

from pathlib import Path
from typing import Literal, NotRequired, TypedDict
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile

from curdnet_cli.archive import export
from curdnet_cli.archive.lists import unique_names
from curdnet_cli.archive.records import LesionBox, Page, Results, SavedCase, Summary, Upload
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.search import ORGAN_NAMES
from curdnet_cli.drafting.options import MAX_HISTORY_CHARACTERS
from curdnet_cli.errors import CurdnetError, Notice, explain
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE
from curdnet_cli.room.comparing import SIMILAR_CASES
from curdnet_cli.room.model_queue import MAX_QUEUE
from curdnet_cli.room.past_cases import PastCase
from curdnet_cli.room.people import Person
from curdnet_cli.room.pictures import frames_and_rate, own_picture, past_picture
from curdnet_cli.room.reading_room import ReadingRoom
from curdnet_cli.room.signing import UNFILLED, SigningWarning, contradicted
from curdnet_cli.text.organs import canonical_organ
from curdnet_cli.text.privacy.reuse import reusable_sentences
from curdnet_cli.text.sentences import PLACEHOLDER
from curdnet_cli.text.tirads import TiRads, score_tirads, tirads_table
from curdnet_cli.version import __version__
from curdnet_cli.web import bodies
from curdnet_cli.web.guards import MAX_UPLOAD_BYTES
from curdnet_cli.web.parameters import (
    AS_A_PAST_CASE,
    Drawn,
    Limit,
    Offset,
    Room,
    Viewed,
    Who,
    Words,
    api_router,
)

router = api_router()


class Frame(TypedDict):
    image: int
    name: str
    frame: int
    frames_per_second: float
    url: str


class ShownCase(TypedDict):
    """A past case, as it may stand beside another patient's exam."""

    source: Literal["archive", "training"]
    id: str
    exam_id: str
    organ: str
    report: str
    score: NotRequired[float]
    images: list[str]
    sentences: list[dict[Literal["text", "masked"], str]]


class Checked(TypedDict):
    warnings: list[SigningWarning]
    contradictions: list[Notice]


@router.get("/status")
def status(room: Room, who: Who) -> dict[str, object]:
    model = room.drafter
    return {
        "curdnet": __version__,
        "model": {
            "id": model.id,
            "organs": list(model.organs),
            "language": model.language,
            "can_retrieve": model.can_retrieve,
        },
        "person": who,
        "has_accounts": room.archive.accounts.exist(),
        "worklist": room.options.receives or room.archive.worklist.is_used(),
        "destinations": room.delivery.destinations,
        "reindexing": len(room.housekeeping.waiting_for_embedding()),
        "placeholder": PLACEHOLDER.pattern,
        "unfilled": UNFILLED.pattern,
        "organ_names": ORGAN_NAMES,
        "tirads": tirads_table(),
        "limits": {
            "images": MAX_IMAGES_PER_CASE,
            "upload_bytes": MAX_UPLOAD_BYTES,
            "report_characters": bodies.MAX_REPORT_CHARACTERS,
            "history_characters": MAX_HISTORY_CHARACTERS,
            "seen": bodies.MAX_SEEN,
            "queue": MAX_QUEUE,
        },
    }


@router.post("/cases", status_code=201)
async def draft(request: Request, room: Room, who: Who) -> SavedCase:
    """Draft a case from the multipart files `images`, or again `from` an unsaved case."""
    # The form is read here, not by FastAPI, so that a full queue refuses before the upload.
    with room.queue.place():
        async with request.form(max_fields=16) as form:
            try:
                given = bodies.DraftForm.model_validate({k: v for k, v in form.items() if v != ""})
            except ValidationError as error:
                raise Refusal("bad_request", f"{explain(error)}.") from error
            return await run_in_threadpool(_draft, room, who, _uploads(form), given)


@router.post("/cases/{case_id}/images")
async def add_images(case_id: str, request: Request, room: Room, who: Who) -> SavedCase:
    with room.queue.place():
        async with request.form(max_fields=16) as form:
            return await run_in_threadpool(room.add_images, case_id, _uploads(form), who)


def _uploads(form: FormData) -> list[Upload]:
    files = [file for file in form.getlist("images") if isinstance(file, UploadFile)]
    return [Upload(file.filename or "image", file.file) for file in files]


def _draft(
    room: ReadingRoom, who: Person, uploads: list[Upload], given: bodies.DraftForm
) -> SavedCase:
    if given.source:
        removed = () if given.without is None else (given.without,)
        case = room.draft_again(given.source, uploads, removed, given.options())
    else:
        case = room.draft(uploads, given.options())
    room.archive.audit.record(who.name, "uploaded", case["id"])
    return case


@router.get("/cases")
def list_cases(
    room: Room,
    who: Who,
    q: Words = "",
    signed: bool | None = None,
    limit: Limit = 25,
    offset: Offset = 0,
) -> Page[Summary]:
    room.archive.audit.note_search(who.name, "the archive", q)
    return room.archive.find(q, signed, limit, offset)


@router.get("/cases/{case_id}", dependencies=[Viewed])
def read_case(case_id: str, room: Room) -> SavedCase:
    return room.archive.case(case_id)


@router.put("/cases/{case_id}")
def save_case(case_id: str, save: bodies.Save, room: Room, who: Who) -> SavedCase:
    edit = save.applied_to(room.archive.case(case_id), save.signer)
    return room.save(case_id, save.version, edit, who, save.revision, save.seen, save.confirmed)


@router.post("/cases/{case_id}/check")
def check_before_signing(case_id: str, report: bodies.Report, room: Room) -> Checked:
    edit = report.applied_to(room.archive.case(case_id))
    warnings = room.warn_before_signing(case_id, edit, report.seen)
    return {"warnings": warnings, "contradictions": contradicted(room.drafter.writer, edit)}


@router.delete("/cases/{case_id}", status_code=204)
def delete_case(case_id: str, deletion: bodies.DeletionRequest, room: Room, who: Who) -> None:
    room.delete(case_id, deletion.version, deletion.by, deletion.reason, who)


@router.get("/cases/{case_id}/similar")
def similar_cases(
    case_id: str, room: Room, who: Who, k: Limit = SIMILAR_CASES
) -> Results[ShownCase]:
    return {"results": [_shown(room, who, case) for case in room.comparing.cases(case_id, k)]}


@router.post("/cases/{case_id}/similar-lesions")
def similar_lesions(
    case_id: str, query: bodies.LesionQuery, room: Room, who: Who
) -> Results[ShownCase]:
    box = LesionBox(image=query.image, frame=query.frame, box=query.box, lesion=None)
    with room.queue.place():
        found = room.similar_lesions(case_id, box, canonical_organ(query.organ), query.k)
    return {"results": [_shown(room, who, case) for case in found]}


@router.post("/cases/{case_id}/prepare", status_code=204)
def prepare_case(case_id: str, room: Room) -> None:
    """It shows nothing, so the audit log has no entry for it."""
    room.comparing.prepare(case_id)


@router.get("/cases/{case_id}/frames", dependencies=[Viewed])
def list_frames(case_id: str, room: Room) -> Results[Frame]:
    frames, paths = [], room.archive.image_paths(case_id)
    names = unique_names(room.archive.case(case_id)["images"])
    for image, (name, path) in enumerate(zip(names, paths, strict=False)):
        count, rate = frames_and_rate(path)
        url = f"api/cases/{case_id}/images/{image}?frame="
        frames += [
            Frame(image=image, name=name, frame=at, frames_per_second=rate, url=f"{url}{at}")
            for at in range(count)
        ]
    return {"results": frames}


@router.get("/cases/{case_id}/images/{number}", dependencies=[Viewed])
def case_image(
    case_id: str, number: int, room: Room, frame: int = 0, masked: bool = False, box: Drawn = None
) -> Response:
    path = _pick(room.archive.image_paths(case_id), number)
    if masked:
        return _past_image(room, path, frame, box)
    return Response(own_picture(path, frame), media_type="image/png")


@router.get("/cases/{case_id}/originals/{number}")
def original_file(case_id: str, number: int, room: Room, who: Who) -> Response:
    path = _pick(room.archive.image_paths(case_id), number)
    room.archive.audit.record(who.name, "exported", case_id, f"the file of image {number}")
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@router.get("/training-images/{number}")
def training_image(
    id: str, number: int, room: Room, who: Who, frame: int = 0, box: Drawn = None
) -> Response:
    path = _pick(room.past.training_images(id), number)
    room.archive.audit.note(who.name, "viewed", detail=f"the training case {id}")
    return _past_image(room, path, frame, box)


@router.get("/past-cases")
def search_past_cases(
    room: Room, who: Who, q: Words = "", limit: Limit = 10, offset: Offset = 0
) -> Page[ShownCase]:
    room.archive.audit.note_search(who.name, "past cases", q)
    total, cases = room.past.find(q, limit, offset)
    return {"total": total, "results": [_shown(room, who, case) for case in cases]}


@router.post("/tirads")
def add_up_tirads(nodule: bodies.Nodule) -> dict[str, TiRads | None]:
    """The result is null until every needed descriptor is given."""
    try:
        score = score_tirads(nodule.descriptors, nodule.size_mm)
    except CurdnetError as error:
        raise Refusal("bad_descriptors", str(error)) from error
    return {"result": score}


@router.get("/export")
def export_archive(room: Room, who: Who) -> Response:
    who.require("admin")
    return StreamingResponse(
        export.zip_chunks(room.archive, export.begin_export(room.archive, who.name)),
        media_type="application/zip",
        headers={"Content-Disposition": 'attachment; filename="curdnet-archive.zip"'},
    )


def _shown(room: ReadingRoom, who: Person, case: PastCase) -> ShownCase:
    if case.source == "archive":
        room.archive.audit.note(who.name, "viewed", case.id, AS_A_PAST_CASE)
        url = f"api/cases/{case.id}/images/{{}}?masked=true"
    else:
        room.archive.audit.note(who.name, "viewed", detail=f"the training case {case.id}")
        url = f"api/training-images/{{}}?id={quote(case.id, safe='')}"
    shown = ShownCase(
        source=case.source,
        id=case.id,
        exam_id=case.exam_id,
        organ=case.organ,
        report=case.report,
        images=[url.format(number) for number in range(case.image_count)],
        # A sentence with nothing that may go into another patient's report has an empty form.
        sentences=[
            {"text": text, "masked": masked or ""}
            for text, masked in reusable_sentences(case.report)
        ],
    )
    if case.score is not None:
        shown["score"] = case.score
    if lesion := case.lesion:
        place = urlencode({"frame": lesion["frame"], "box": lesion["box"]}, doseq=True)
        shown["images"] = [f"{one}&{place}" for one in shown["images"][lesion["image"] :][:1]]
    return shown


def _past_image(room: ReadingRoom, path: Path, frame: int, box: list[int] | None) -> Response:
    png = past_picture(path, frame, room.drafter.mask_box, box)
    return Response(png, media_type="image/png")


def _pick(paths: list[Path], number: int) -> Path:
    if not 0 <= number < len(paths):
        raise Refusal("not_found", "The case has no such image.")
    return paths[number]
