"""One shape for every error, and the HTTP status of each refusal."""

import logging
import sqlite3

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.errors import CurdnetError

log = logging.getLogger(__name__)

_STORAGE = (OSError, sqlite3.OperationalError)
EXPECTED = (CurdnetError, RequestValidationError, HTTPException, ClientDisconnect, *_STORAGE)
_STATUS = {"token_needed": 401, "wrong_token": 401, "foreign_host": 403, "cross_site": 403}
_STATUS |= {"login_needed": 401, "wrong_password": 401, "not_allowed": 403, "no_account": 403}
_STATUS |= {"slow_down": 429, "exam_changed": 409, "was_received": 409, "not_signed": 409}
_STATUS |= {"not_found": 404, "conflict": 409, "already_saved": 409}
_STATUS |= {"no_matcher": 409, "no_finder": 409, "nothing_to_export": 409, "unconfirmed": 409}
_STATUS |= {"too_large": 413, "too_many_images": 413, "busy": 503, "storage": 507}


def error_response(error: Exception) -> JSONResponse:
    refusal = _as_refusal(error)
    body = {"error": {"code": refusal.code, "message": str(refusal), **refusal.details}}
    status = getattr(error, "status_code", _STATUS.get(refusal.code, 422))
    seconds = 2 if refusal.code == "busy" else refusal.details.get("seconds")
    return JSONResponse(body, status, {"Retry-After": str(seconds)} if seconds else None)


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case (Refusal() as refusal) | HTTPException(__cause__=Refusal() as refusal):
            return refusal
        case HTTPException():
            return Refusal("not_found" if error.status_code == 404 else "bad_request", error.detail)
        case RequestValidationError():
            first = error.errors()[0]
            return Refusal("bad_request", f"{first['loc'][-1]!r}: {first['msg']}.")
        case OSError() | sqlite3.OperationalError():
            log.error("The archive could not be read or written: %s", error)
            message = (
                f"The archive could not be read or written ({error}). What was saved before is "
                "intact. Check the server's disk, then try again."
            )
            return Refusal("storage", message)
    return Refusal("bad_request", str(error))
