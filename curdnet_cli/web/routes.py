"""The JSON API. docs/reading-room.md describes each route."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.datastructures import UploadFile

from curdnet_cli.archive import export
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.store import Edit, Upload
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE
from curdnet_cli.room.model_queue import MAX_QUEUE
from curdnet_cli.room.pictures import png_frames
from curdnet_cli.room.reading_room import ReadingRoom
from curdnet_cli.room.training_cases import PastCase
from curdnet_cli.text.masking import mask_report
from curdnet_cli.text.organs import canonical_organ
from curdnet_cli.text.sentences import PLACEHOLDER, split_sentences
from curdnet_cli.version import __version__
from curdnet_cli.web.guards import COOKIE, MAX_UPLOAD_BYTES

MAX_REPORT_CHARACTERS = 20_000

router = APIRouter(prefix="/api")


async def _room(request: Request) -> ReadingRoom:
    return request.app.state.room


Room = Annotated[ReadingRoom, Depends(_room)]
Words = Annotated[str, Query(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=100)]
Offset = Annotated[int, Query(ge=0, le=2**31)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Label = Annotated[Line, Field(min_length=1)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Save(Body):
    version: int = Field(ge=0, description="The version that was edited. 0 for a new draft.")
    report: str = Field(max_length=MAX_REPORT_CHARACTERS)
    exam_id: Label | None = None
    organ: Label | None = None
    signer: Line | None = Field(None, description="A name signs this version.")


class Deletion(Body):
    version: int = Field(ge=0)
    by: Line = ""
    reason: Line = ""


class Login(Body):
    token: str = Field(max_length=1000)


@router.post("/session", status_code=204)
def log_in(login: Login, request: Request, response: Response) -> None:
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
        "reindexing": len(room.waiting_for_embedding()),
        "placeholder": PLACEHOLDER.pattern,
        "limits": {
            "images": MAX_IMAGES_PER_CASE,
            "upload_bytes": MAX_UPLOAD_BYTES,
            "report_characters": MAX_REPORT_CHARACTERS,
            "queue": MAX_QUEUE,
        },
    }


@router.post("/cases", status_code=201)
async def draft(request: Request, room: Room) -> dict[str, Any]:
    """Draft a case from the multipart files `images`, with optional `organ` and `decode`."""
    # The form is read here, not by FastAPI, so that a full queue refuses before the upload.
    with room.queue.place():
        async with request.form(max_fields=8) as form:
            files = [file for file in form.getlist("images") if isinstance(file, UploadFile)]
            if not files:
                raise Refusal("no_images", "Send the images as multipart files `images`.")
            if len(files) > MAX_IMAGES_PER_CASE:
                message = f"A case has at most {MAX_IMAGES_PER_CASE} images, not {len(files)}."
                raise Refusal("too_many_images", message, limit=MAX_IMAGES_PER_CASE)
            uploads = [Upload(file.filename or "image", file.file) for file in files]
            organ, decode = (str(form.get(field, "")) or None for field in ("organ", "decode"))
            organ = organ and canonical_organ(organ)
            return await run_in_threadpool(room.draft, uploads, organ, decode)


@router.get("/cases")
def list_cases(
    room: Room, q: Words = "", signed: bool | None = None, limit: Limit = 25, offset: Offset = 0
) -> dict[str, Any]:
    total, results = room.catalogue.find(q, slice(offset, offset + limit), signed)
    return {"total": total, "results": results}


@router.get("/cases/{case_id}")
def read_case(case_id: str, room: Room) -> dict[str, Any]:
    return room.archive.case(case_id)


@router.put("/cases/{case_id}")
def save_case(case_id: str, save: Save, room: Room) -> dict[str, Any]:
    case = room.archive.case(case_id)
    organ = canonical_organ(save.organ) if save.organ else case["organ"]
    edit = Edit(save.exam_id or case["exam_id"], organ, save.report, save.signer)
    return room.save(case_id, save.version, edit)


@router.delete("/cases/{case_id}", status_code=204)
def delete_case(case_id: str, deletion: Deletion, room: Room) -> None:
    room.catalogue.delete(case_id, deletion.version, deletion.by, deletion.reason)


@router.get("/cases/{case_id}/similar")
def similar_cases(case_id: str, room: Room, k: Limit = 5) -> dict[str, Any]:
    return {"results": [_past(case) for case in room.similar(case_id, k)]}


@router.get("/cases/{case_id}/frames")
def list_frames(case_id: str, room: Room) -> dict[str, Any]:
    names = room.archive.case(case_id)["images"]
    return {
        "results": [
            {
                "image": image,
                "name": names[image],
                "url": f"api/cases/{case_id}/images/{image}?frame={frame}",
            }
            for image, path in enumerate(room.archive.image_paths(case_id))
            for frame in range(len(png_frames(path)))
        ]
    }


@router.get("/cases/{case_id}/images/{number}")
def case_image(case_id: str, number: int, room: Room, frame: int = 0) -> Response:
    return _picture(room.archive.image_paths(case_id), number, frame)


@router.get("/cases/{case_id}/originals/{number}")
def original_file(case_id: str, number: int, room: Room) -> Response:
    path = _pick(room.archive.image_paths(case_id), number)
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@router.get("/training-images/{number}")
def training_image(id: str, number: int, room: Room) -> Response:
    return _picture(room.training.image_paths(id), number, 0)


@router.get("/past-cases")
def search_past_cases(
    room: Room, q: Words = "", limit: Limit = 10, offset: Offset = 0
) -> dict[str, Any]:
    total, results = room.search_past(q, limit, offset)
    return {"total": total, "results": [_past(case) for case in results]}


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
    url = f"api/cases/{case.id}/images/{{}}"
    if case.source == "training":
        url = f"api/training-images/{{}}?id={quote(case.id, safe='')}"
    known = {key: value for key, value in asdict(case).items() if value is not None}
    images = [url.format(number) for number in range(known.pop("image_count"))]
    # Another patient's measurements must not travel with a sentence into the draft.
    sentences = [{"text": s, "masked": mask_report(s)} for s in split_sentences(case.report)]
    return known | {"images": images, "sentences": sentences}


def _picture(paths: list[Path], number: int, frame: int) -> Response:
    return Response(_pick(png_frames(_pick(paths, number)), frame), media_type="image/png")


def _pick(items: list[Any], number: int) -> Any:
    if not 0 <= number < len(items):
        raise Refusal("not_found", "The case has no such image.")
    return items[number]
