"""ReportJudger's language model: blind, concurrent, and never asked the same thing twice."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence

from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import Progress
from curdnet_cli.scoring.judge.answers import is_unfinished, read_answer
from curdnet_cli.scoring.judge.chat import Chat, Endpoint, Rejected
from curdnet_cli.scoring.judge.options import JudgeOptions
from curdnet_cli.storage import files
from curdnet_cli.storage.cache import cache_folder

ROOMS = (128, 1024, 4096)
"""The tokens allowed for an answer. One that is empty or cut off is given the next."""

Pair = tuple[str, str]
Verdict = bool | None

_HARMLESS = ("The liver is normal.", "The liver is normal.")
_CODES = {True: "R", False: "I", None: "U"}
_ENTRY = re.compile(rb"^([0-9a-f]{32}) ([RIU])$", re.MULTILINE)


class ReportJudger:
    """The binary label s of section 3.4, which equations 9 and 10 average.

    The cache is a file for each model and prompt, with a line for each pair: its digest and its
    verdict. It holds no report. Lines are appended as they come, so a killed run loses none.
    """

    def __init__(self, options: JudgeOptions, progress: Progress) -> None:
        self.endpoint = Endpoint.parse(options.endpoint or "")
        self.prompt = options.instructions()
        self._options, self._progress = options, progress
        self._first_room, self._system_role, self._refused = 0, True, False
        name = files.digest([options.llm, self.prompt])
        self._cache = cache_folder("verdicts") / f"v1-{name}.txt"
        stored = self._cache.read_bytes() if self._cache.exists() else b""
        verdicts = {code.encode(): verdict for verdict, code in _CODES.items()}
        self._known = {
            key.decode(): verdicts[code]
            for key, code in _ENTRY.findall(stored)
            if code != b"U" or not options.retry_unreadable
        }

    def judge(self, pairs: Sequence[Pair], label: str) -> list[Verdict]:
        keys = [files.digest(pair) for pair in pairs]
        distinct = dict(zip(keys, pairs, strict=True))
        # The order of digests is a shuffle: it says nothing of rank, set or query.
        new = sorted(item for item in distinct.items() if item[0] not in self._known)
        if distinct:
            self._progress.note(
                f"{label}: {len(new)} to ask, {len(distinct) - len(new)} already cached."
            )
        if new:
            with self._cache.open("ab", buffering=0) as cache:
                cache.write(b"\n")  # ends a line that a crash left half written

                def keep(key: str, verdict: Verdict) -> None:
                    self._known[key] = verdict
                    cache.write(f"{key} {_CODES[verdict]}\n".encode())

                asyncio.run(self._ask_all(new, keep, label))
        return [self._known[key] for key in keys]

    async def _ask_all(
        self, new: list[tuple[str, Pair]], keep: Callable[[str, Verdict], None], label: str
    ) -> None:
        options = self._options
        chat = Chat(self.endpoint, options.llm or "", options.timeout, self._progress)
        waiting = iter(new)
        running: set[asyncio.Task[None]] = set()

        async def ask(key: str, pair: Pair) -> None:
            keep(key, await self._ask(chat, pair))

        try:
            for answered in self._progress.track(range(len(new)), len(new), label):
                # The first goes alone, so that a wrong key or address costs one request.
                bound = options.concurrency if answered else 1
                while len(running) < bound and (item := next(waiting, None)):
                    running.add(asyncio.create_task(ask(*item)))
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                finished = done.pop()
                running.remove(finished)
                finished.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            await chat.close()

    async def _ask(self, chat: Chat, pair: Pair) -> Verdict:
        level = first = self._first_room
        while level < len(ROOMS):
            system_role = self._system_role
            try:
                reply = await chat.ask(self._messages(pair, system_role), ROOMS[level])
            except Rejected as refusal:
                if level == 0:
                    await self._check_server(chat)
                    if self._system_role != system_role:
                        continue
                    if not self._refused:
                        self._progress.warn(
                            f"Pairs that the server refuses are left out. {refusal}"
                        )
                    self._refused = True
                    return None
                if level > first:
                    return None  # the model's context has no more room to give
                level = first = 0  # these reports are too long for the room that others got
                continue
            if not (reply.cut_off or is_unfinished(reply.text)):
                # A model that reasons first will need the room again, so spare the short try.
                self._first_room = max(self._first_room, level)
                return read_answer(reply.text)
            level += 1
        return None

    async def _check_server(self, chat: Chat) -> None:
        """Raise unless the server takes a harmless pair, which shows that the last was the fault.

        Services word a content filter's refusal, or a lack of the system role, each its own way.
        """
        try:
            await chat.ask(self._messages(_HARMLESS, self._system_role), ROOMS[0])
        except Rejected:
            try:
                await chat.ask(self._messages(_HARMLESS, system_role=False), ROOMS[0])
            except Rejected as refusal:
                raise CurdnetError(f"{refusal} Check --llm.") from refusal
            if self._system_role:
                self._progress.note("The model has no system role, so one message holds it all.")
            self._system_role = False

    def _messages(self, pair: Pair, system_role: bool) -> list[dict[str, str]]:
        if not system_role:
            return [{"role": "user", "content": f"{self.prompt}\n\n{_as_data(pair)}"}]
        return [
            {"role": "system", "content": self.prompt},
            {"role": "user", "content": _as_data(pair)},
        ]


def _as_data(pair: Pair) -> str:
    """JSON, with anything that a server would read as a chat template's token escaped."""
    text = json.dumps({"report_a": pair[0], "report_b": pair[1]}, ensure_ascii=False)
    return re.sub(r"<(?=[|｜/A-Za-z])|\[(?=[/A-Z])", lambda m: f"\\u{ord(m[0]):04x}", text)
