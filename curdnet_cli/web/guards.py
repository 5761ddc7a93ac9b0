"""Who may talk to the server, and how much they may send."""

import hashlib
import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.errors import CurdnetError
from curdnet_cli.web.errors import error_response

MAX_UPLOAD_BYTES = 512 * 2**20
MAX_JSON_BYTES = 256 * 2**10
MIN_TOKEN_LENGTH = 16
COOKIE = "curdnet_session"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """The address to listen on, other names that the server goes by, and its token."""

    host: str = "127.0.0.1"
    names: tuple[str, ...] = ()
    token: str | None = None

    def __post_init__(self) -> None:
        if self.token is None and (self.names or not _is_loopback(self.host)):
            raise CurdnetError(
                "Other machines could reach the archive this way, so a token is required. Set "
                f"CURDNET_TOKEN to a secret of at least {MIN_TOKEN_LENGTH} characters."
            )
        if self.token is not None and len(self.token) < MIN_TOKEN_LENGTH:
            raise CurdnetError(f"CURDNET_TOKEN needs at least {MIN_TOKEN_LENGTH} characters.")
        for name in self.names:
            if not _hostname(name):
                raise CurdnetError(f"--allow-host takes a name like scans.example.org, not {name}.")

    def answers_to(self, host_header: str) -> bool:
        name = _hostname(host_header)
        if _is_loopback(name) or name in map(_hostname, self.names):
            return True
        # Only a name can be rebound to this machine by another site. A bare address cannot.
        exposed = not _is_loopback(self.host)
        return exposed and (name == self.host.lower() or _address(name) is not None)

    @property
    def session(self) -> str:
        """What a browser keeps in place of the token."""
        return hmac.new((self.token or "").encode(), b"session", hashlib.sha256).hexdigest()

    def is_token(self, given: str) -> bool:
        return self.token is None or hmac.compare_digest(given.encode(), self.token.encode())

    def admits(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        cookie = request.cookies.get(COOKIE, "")
        return self.is_token(given if scheme.lower() == "bearer" else "") or hmac.compare_digest(
            cookie.encode(), self.session.encode()
        )


class Guard:
    """Checks each request before any of its body is read."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_upload = (scope["method"], scope["path"]) == ("POST", "/api/cases")
        limit, received = MAX_UPLOAD_BYTES if is_upload else MAX_JSON_BYTES, 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                # FastAPI turns any other exception from reading a body into a bare 400.
                raise HTTPException(413) from _too_large(limit)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check(Request(scope), limit)
        except Refusal as refusal:
            return await error_response(refusal)(scope, receive, with_headers)
        await self.app(scope, counted, with_headers)

    def _check(self, request: Request, limit: int) -> None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if not self.access.answers_to(host):
            message = "This server does not answer to that name. Start it with --allow-host NAME."
            raise Refusal("foreign_host", message)
        if self.access.token is None and ("x-forwarded-for" in headers or "forwarded" in headers):
            message = "Behind a proxy this server needs a token. Set CURDNET_TOKEN."
            raise Refusal("foreign_host", message)
        if not path.startswith("/api/"):
            return
        origin = headers.get("origin")
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") or (
            origin is not None and origin.partition("://")[2].lower() != host.lower()
        ):
            raise Refusal("cross_site", "Requests from other sites are refused.")
        if path != "/api/session" and not self.access.admits(request):
            message = "Send the server's token as `Authorization: Bearer TOKEN`."
            raise Refusal("token_needed", message)
        if int(headers.get("content-length", 0)) > limit:
            raise _too_large(limit)


def _too_large(limit: int) -> Refusal:
    size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
    return Refusal("too_large", f"The request is over the limit of {size}.", limit=limit)


def _hostname(authority: str) -> str:
    try:
        return "" if "/" in authority else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
