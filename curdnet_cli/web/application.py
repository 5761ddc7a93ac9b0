"""The web application: the API and the page behind the guard, and one shape for every error."""

import logging
import mimetypes
import sqlite3
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.errors import CurdnetError
from curdnet_cli.room.reading_room import ReadingRoom
from curdnet_cli.version import __version__
from curdnet_cli.web import routes
from curdnet_cli.web.guards import Access, Guard

log = logging.getLogger(__name__)

_EXPECTED = (
    CurdnetError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    OSError,
    sqlite3.OperationalError,
)


def create_app(room: ReadingRoom, access: Access) -> FastAPI:
    # FastAPI's documentation pages load their scripts from the internet, so they are off.
    app = FastAPI(
        title="curdnet",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.room, app.state.access = room, access
    app.include_router(routes.router)
    # The Windows registry can call .js plain text, and browsers then refuse to run it.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, access=access)
    for kind in _EXPECTED:
        app.add_exception_handler(kind, _respond)
    return app


async def _respond(request: Request, error: Exception) -> JSONResponse:
    refusal = _as_refusal(error)
    headers = {"Retry-After": "2"} if refusal.code == "busy" else None
    return JSONResponse(refusal.document(), refusal.status, headers)


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException(__cause__=Refusal() as cause):
            return cause
        case HTTPException():
            code = "not_found" if error.status_code == 404 else "bad_request"
            return Refusal(error.status_code, code, error.detail)
        case RequestValidationError():
            first = error.errors()[0]
            return Refusal(422, "bad_request", f"{first['loc'][-1]!r}: {first['msg']}.")
        case OSError() | sqlite3.OperationalError():
            log.error("The archive could not be read or written: %s", error)
            message = (
                f"The archive could not be read or written ({error}). What was saved before is "
                "intact. Check the server's disk, then try again."
            )
            return Refusal(507, "storage", message)
    return Refusal(422, "bad_request", str(error))
