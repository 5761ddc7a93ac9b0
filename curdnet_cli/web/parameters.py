"""What all routes share: their router, and what they take beside their bodies."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.routing import APIRoute
from pydantic import Field

from curdnet_cli.room.people import Person
from curdnet_cli.room.reading_room import ReadingRoom

AS_A_PAST_CASE = "beside another exam"


class _Route(APIRoute):
    """FastAPI would cut an answer down to its annotation, and a stored draft has more fields."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["response_model"] = None
        super().__init__(*arguments, **options)


def api_router() -> APIRouter:
    return APIRouter(prefix="/api", route_class=_Route)


async def _room(request: Request) -> ReadingRoom:
    return request.app.state.room


async def _person(request: Request) -> Person:
    return request.state.person


Room = Annotated[ReadingRoom, Depends(_room)]
Who = Annotated[Person, Depends(_person)]
Words = Annotated[str, Query(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=100)]
Drawn = Annotated[
    list[Annotated[int, Field(ge=0, le=2**16)]] | None, Query(min_length=4, max_length=4)
]
Offset = Annotated[int, Query(ge=0, le=2**31)]


def _note_view(case_id: str, room: Room, who: Who, masked: bool = False) -> None:
    room.archive.image_paths(case_id)  # what does not exist is refused, and not logged
    room.archive.audit.note(who.name, "viewed", case_id, AS_A_PAST_CASE if masked else "")


Viewed = Depends(_note_view)
