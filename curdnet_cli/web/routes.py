"""The JSON API. docs/reading-room.md describes each route."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from curdnet_cli.archive import export
from curdnet_cli.archive.records import Case, Upload
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.search import ORGAN_NAMES
from curdnet_cli.drafting.options import MAX_HISTORY_CHARACTERS, DraftOptions
from curdnet_cli.errors import CurdnetError, explain
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE
from curdnet_cli.room.model_queue import MAX_QUEUE
from curdnet_cli.room.past_cases import PastCase
from curdnet_cli.room.pictures import describe_loop, own_picture, past_picture
from curdnet_cli.room.reading_room import SIMILAR_CASES, ReadingRoom
from curdnet_cli.room.signing import UNFILLED
from curdnet_cli.text.lending import lend_sentences
from curdnet_cli.text.organs import canonical_organ
from curdnet_cli.text.sentences import PLACEHOLDER
from curdnet_cli.text.tirads import score_tirads, tirads_table
from curdnet_cli.version import __version__
from curdnet_cli.web import bodies
from curdnet_cli.web.guards import COOKIE, MAX_UPLOAD_BYTES

router = APIRouter(prefix="/api")


async def _room(request: Request) -> ReadingRoom:
    return request.app.state.room


Room = Annotated[ReadingRoom, Depends(_room)]
Words = Annotated[str, Query(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=100)]
Offset = Annotated[int, Query(ge=0, le=2**31)]


@router.post("/session", status_code=204)
def log_in(login: bodies.Login, request: Request, response: Response) -> None:
    access = request.app.state.access
    if not access.is_token(login.token):
        raise Refusal("wrong_token", "That is not this server's token.")
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https")
    response.set_cookie(COOKIE, access.session, httponly=True, samesite="strict", secure=secure)


@router.get("/status")
def status(room: Room) -> dict[str, Any]:
    model = room.drafter
    return {
        "curdnet": __version__,
        "model": {
            "id": model.id,
            "organs": list(model.organs),
            "language": model.language,
            "can_retrieve": model.can_retrieve,
        },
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
async def draft(request: Request, room: Room) -> dict[str, Any]:
    """Draft a case from the multipart files `images`, or again `from` an unsaved case."""
    # The form is read here, not by FastAPI, so that a full queue refuses before the upload.
    with room.queue.place():
        async with request.form(max_fields=16) as form:
            files = [file for file in form.getlist("images") if isinstance(file, UploadFile)]
            uploads = [Upload(file.filename or "image", file.file) for file in files]
            try:
                given = bodies.DraftForm.model_validate({k: v for k, v in form.items() if v != ""})
            except ValidationError as error:
                raise Refusal("bad_request", f"{explain(error)}.") from error
            return dict(await run_in_threadpool(_draft, room, uploads, given))


def _draft(room: ReadingRoom, uploads: list[Upload], given: bodies.DraftForm) -> Case:
    organ = given.organ and canonical_organ(given.organ)
    options = DraftOptions(organ, given.decode, given.side, given.history, given.language)
    if given.source:
        removed = () if given.without is None else (given.without,)
        return room.draft_again(given.source, uploads, removed, options)
    if not uploads:
        raise Refusal("no_images", "Send the images as multipart files `images`.")
    return room.draft(uploads, options)


@router.get("/cases")
def list_cases(
    room: Room, q: Words = "", signed: bool | None = None, limit: Limit = 25, offset: Offset = 0
) -> dict[str, Any]:
    total, results = room.catalogue.find(q, slice(offset, offset + limit), signed)
    return {"total": total, "results": results}


@router.get("/cases/{case_id}")
def read_case(case_id: str, room: Room) -> dict[str, Any]:
    return dict(room.archive.case(case_id))


@router.put("/cases/{case_id}")
def save_case(case_id: str, save: bodies.Save, room: Room) -> dict[str, Any]:
    edit = save.applied_to(room.archive.case(case_id), save.signer)
    return dict(room.save(case_id, save.version, edit))


@router.post("/cases/{case_id}/check")
def check_before_signing(case_id: str, check: bodies.Check, room: Room) -> dict[str, Any]:
    edit = check.applied_to(room.archive.case(case_id))
    return {"warnings": list(map(asdict, room.warn_before_signing(case_id, edit, check.seen)))}


@router.delete("/cases/{case_id}", status_code=204)
def delete_case(case_id: str, deletion: bodies.Deletion, room: Room) -> None:
    room.catalogue.delete(case_id, deletion.version, deletion.by, deletion.reason)


@router.get("/cases/{case_id}/similar")
def similar_cases(case_id: str, room: Room, k: Limit = SIMILAR_CASES) -> dict[str, Any]:
    return {"results": [_past(case) for case in room.similar(case_id, k)]}


@router.get("/cases/{case_id}/frames")
def list_frames(case_id: str, room: Room) -> dict[str, Any]:
    names = room.archive.case(case_id)["images"]
    return {
        "results": [
            {
                "image": image,
                "name": names[image],
                "frame": frame,
                "frames_per_second": loop.frames_per_second,
                "url": f"api/cases/{case_id}/images/{image}?frame={frame}",
            }
            for image, loop in enumerate(map(describe_loop, room.archive.image_paths(case_id)))
            for frame in range(loop.frames)
        ]
    }


@router.get("/cases/{case_id}/images/{number}")
def case_image(
    case_id: str, number: int, room: Room, frame: int = 0, masked: bool = False
) -> Response:
    path = _pick(room.archive.image_paths(case_id), number)
    png = past_picture(path, frame, room.drafter.mask_box) if masked else own_picture(path, frame)
    return Response(png, media_type="image/png")


@router.get("/cases/{case_id}/originals/{number}")
def original_file(case_id: str, number: int, room: Room) -> Response:
    path = _pick(room.archive.image_paths(case_id), number)
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@router.get("/training-images/{number}")
def training_image(id: str, number: int, room: Room) -> Response:
    path = _pick(room.past.training_images(id), number)
    return Response(past_picture(path, 0, room.drafter.mask_box), media_type="image/png")


@router.get("/past-cases")
def search_past_cases(
    room: Room, q: Words = "", limit: Limit = 10, offset: Offset = 0
) -> dict[str, Any]:
    total, results = room.past.find(q, limit, offset)
    return {"total": total, "results": [_past(case) for case in results]}


@router.post("/tirads")
def add_up_tirads(nodule: bodies.Nodule) -> dict[str, Any]:
    """The result is null until every needed descriptor is given."""
    try:
        score = score_tirads(nodule.descriptors, nodule.size_mm)
    except CurdnetError as error:
        raise Refusal("bad_descriptors", str(error)) from error
    return {"result": score and asdict(score)}


@router.get("/deletions")
def list_deletions(room: Room, limit: Limit = 25, offset: Offset = 0) -> dict[str, Any]:
    return room.archive.deletions(limit, offset)


@router.get("/export")
def export_archive(room: Room) -> Response:
    return StreamingResponse(
        export.zip_chunks(room.archive, export.signed_cases(room.archive)),
        media_type="application/zip",
        headers={"Content-Disposition": 'attachment; filename="curdnet-archive.zip"'},
    )


def _past(case: PastCase) -> dict[str, Any]:
    url = f"api/cases/{case.id}/images/{{}}?masked=true"
    if case.source == "training":
        url = f"api/training-images/{{}}?id={quote(case.id, safe='')}"
    return {
        **{key: getattr(case, key) for key in ("source", "id", "exam_id", "organ", "report")},
        **({} if case.score is None else {"score": case.score}),
        "images": [url.format(number) for number in range(case.image_count)],
        # A sentence with nothing that may go into another patient's report has an empty form.
        "sentences": [
            {"text": text, "masked": lent or ""} for text, lent in lend_sentences(case.report)
        ],
    }


def _pick(paths: list[Path], number: int) -> Path:
    if not 0 <= number < len(paths):
        raise Refusal("not_found", "The case has no such image.")
    return paths[number]
