"""What the routes take beside their bodies."""

from typing import Annotated

from fastapi import Depends, Query, Request

from curdnet_cli.room.people import Person
from curdnet_cli.room.reading_room import ReadingRoom

AS_A_PAST_CASE = "beside another exam"


async def _room(request: Request) -> ReadingRoom:
    return request.app.state.room


async def _person(request: Request) -> Person:
    return request.state.person


Room = Annotated[ReadingRoom, Depends(_room)]
Who = Annotated[Person, Depends(_person)]
Words = Annotated[str, Query(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=100)]
Offset = Annotated[int, Query(ge=0, le=2**31)]


def _note_view(case_id: str, request: Request, room: Room, who: Who) -> None:
    room.archive.image_paths(case_id)  # what does not exist is refused, and not logged
    detail = AS_A_PAST_CASE if request.query_params.get("masked") == "true" else ""
    room.archive.audit.note(who.name, "viewed", case_id, detail)


Viewed = Depends(_note_view)
