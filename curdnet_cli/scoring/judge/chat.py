"""A client for an OpenAI-compatible chat endpoint that waits, retries and gives up sensibly."""

import asyncio
import ipaddress
import json
import math
import os
import random
import re
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import truststore

from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import Progress

KEY_VARIABLE = "CURDNET_LLM_API_KEY"
ATTEMPTS = 5
FIRST_BACKOFF_SECONDS = 0.5
MAX_WAIT_SECONDS = 300
MAX_RESPONSE_BYTES = 1 << 20

_RESUME = "The verdicts so far are cached, so the same command continues from here."
# Some services send these two as HTTP 400, where others send a cut-off reply or HTTP 429.
_OUT_OF_ROOM = re.compile(r"(output|tokens?) limit (was )?reached|higher max_\w*tokens", re.I)
_TOO_FAST = re.compile(r"rate.?limit|per min", re.I)


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL = field(repr=False)
    loopback: bool
    key: str = field(repr=False)

    @classmethod
    def parse(cls, address: str) -> "Endpoint":
        try:
            url = httpx.URL(address.strip())
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise CurdnetError("--endpoint must be a URL such as http://127.0.0.1:8080/v1.")
        if url.userinfo:
            raise CurdnetError(f"--endpoint must hold no password. Put the key in {KEY_VARIABLE}.")
        path = url.path.rstrip("/").removesuffix("/chat/completions") if url.path != "/" else "/v1"
        loopback = _is_loopback(url.host)
        # A key for OpenAI that happens to be set is not handed to someone else's service.
        variables = [KEY_VARIABLE]
        if loopback or url.host == "api.openai.com":
            variables.append("OPENAI_API_KEY")
        variable = next((name for name in variables if os.environ.get(name)), KEY_VARIABLE)
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise CurdnetError(f"{variable} holds characters that no key has. Copy the key again.")
        return cls(url.copy_with(path=f"{path}/chat/completions"), loopback, key)

    def __str__(self) -> str:
        """Without the query, where some services put a secret."""
        return str(self.url.copy_with(query=None, fragment=None))


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool


class Rejected(CurdnetError):
    """The server will not take this request, though it may take others."""


class _Passing(Exception):
    """A fault that may be gone at the next attempt."""


class Chat:
    """One model at one endpoint. Tasks share it, and all of them pause when it is told to wait."""

    def __init__(self, endpoint: Endpoint, model: str, timeout: float, progress: Progress) -> None:
        self._endpoint, self._timeout, self._progress = endpoint, timeout, progress
        self._fields: dict[str, Any] = {"model": model, "temperature": 0, "stream": False}
        self._room_field = "max_tokens"
        self._not_before = 0.0
        self._reached = False
        trust = _trusted_authorities()
        try:
            self._client = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
                verify=trust,
                timeout=None,  # httpx times each read, and a trickle would never end
                # With a transport of its own, httpx ignores the environment's proxies.
                transport=httpx.AsyncHTTPTransport(verify=trust) if endpoint.loopback else None,
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise CurdnetError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
                "Correct it. A SOCKS proxy needs `pip install httpx[socks]`."
            ) from error

    async def close(self) -> None:
        await self._client.aclose()

    async def ask(self, messages: list[dict[str, str]], room: int) -> Reply:
        """The model's reply, in at most `room` tokens."""
        for attempt in range(ATTEMPTS):
            if attempt:
                backoff = FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1)
                await asyncio.sleep(backoff * random.uniform(0.75, 1.25))
            while (wait := self._not_before - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            try:
                return await self._attempt(messages, room)
            except _Passing as error:
                fault = str(error)
        raise CurdnetError(f"{self._endpoint} failed {ATTEMPTS} times: {fault}. {_RESUME}")

    async def _attempt(self, messages: list[dict[str, str]], room: int) -> Reply:
        request = {**self._fields, "messages": messages, self._room_field: room}
        response, body = await self._post(request)
        if response.is_success:
            return _reply(body)
        status, said = response.status_code, self._complaint(body)
        problem = f"HTTP {status}" + (f" ({said})" if said else "")
        if status in (401, 403):
            cause = "refused the key" if self._endpoint.key else "wants a key"
            # A content filter may answer 403 as well, and then to some pairs only.
            kind = Rejected if status == 403 else CurdnetError
            raise kind(f"{self._endpoint} {cause}: {problem}. Set {KEY_VARIABLE}.")
        if status in (408, 409, 429) or status >= 500 or _TOO_FAST.search(said):
            self._pause(response.headers.get("Retry-After", ""))
            raise _Passing(problem)
        if status in (400, 413, 422, 451):
            if _OUT_OF_ROOM.search(said):
                return Reply("", cut_off=True)
            # OpenAI's reasoning models refuse these two fields, which other servers need.
            if "max_tokens" in request and "max_completion_tokens" in said and "support" in said:
                self._room_field = "max_completion_tokens"
            elif "temperature" in request and "temperature" in said:
                self._fields.pop("temperature", None)
            else:
                raise Rejected(f"{self._endpoint} rejected the request: {problem}.")
            raise _Passing(problem)
        if response.is_redirect:
            problem += ", a redirect, and reports go only to the address that you name"
        raise CurdnetError(
            f"{self._endpoint} answered {problem}. Check --llm, and --endpoint, which usually "
            "ends in /v1."
        )

    async def _post(self, request: dict[str, Any]) -> tuple[httpx.Response, bytearray]:
        body = bytearray()
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._client.stream("POST", self._endpoint.url, json=request) as response,
            ):
                self._reached = True
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise CurdnetError(
                            f"{self._endpoint} sent more than {MAX_RESPONSE_BYTES >> 20} MiB, "
                            "which is no chat reply. Check --endpoint."
                        )
        except TimeoutError:
            raise _Passing(f"no reply in {self._timeout:g} s (see --timeout)") from None
        except httpx.RequestError as error:
            cause = self._redact(str(error)) or type(error).__name__
            if "certificate" in cause.lower():
                raise CurdnetError(
                    f"{self._endpoint} is not trusted: {cause}. Add its certificate authority to "
                    "the system's store, or name that authority's file in SSL_CERT_FILE."
                ) from error
            if isinstance(error, httpx.ConnectError) and not self._reached:
                raise CurdnetError(
                    f"{self._endpoint} cannot be reached: {cause}. "
                    "Check --endpoint, and that the server is running."
                ) from error
            raise _Passing(cause) from error
        return response, body

    def _pause(self, retry_after: str) -> None:
        seconds = retry_after_seconds(retry_after)
        if seconds > MAX_WAIT_SECONDS:
            raise CurdnetError(f"{self._endpoint} asks for a wait of {seconds:.0f} s. {_RESUME}")
        now = time.monotonic()
        if seconds >= 5 and self._not_before < now:
            self._progress.note(f"The server asks for a wait of {seconds:.0f} s.")
        self._not_before = max(self._not_before, now + seconds)

    def _complaint(self, body: bytearray) -> str:
        text = body.decode(errors="replace")
        # Any other shape of error is shown as it came.
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            text = str(json.loads(text)["error"]["message"])
        words = " ".join(self._redact(text).split())[:300]
        return "".join(filter(str.isprintable, words))

    def _redact(self, text: str) -> str:
        """Some servers repeat a wrong key, and the message may end up in a log."""
        return text.replace(self._endpoint.key, "[key]") if self._endpoint.key else text


def _trusted_authorities() -> ssl.SSLContext | bool:
    """The system's store, which holds a hospital's own authority. httpx reads the variables."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return True
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def retry_after_seconds(header: str) -> float:
    """RFC 9110 allows seconds or a date. Anything else asks for no wait."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0.0
    return max(0.0, seconds) if math.isfinite(seconds) else 0.0


def _reply(body: bytearray) -> Reply:
    try:
        choice = json.loads(body)["choices"][0]
        content = choice["message"].get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Reply(content, choice.get("finish_reason") == "length")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _Passing("its reply is no chat completion (check --endpoint)") from None
