"""What curdnet says to the user when something is wrong."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class CurdnetError(Exception):
    """A problem that the user can fix. The message names the cause and the way out."""


@dataclass(frozen=True)
class Notice:
    """A warning that does not stop the work. Programs match on `code`."""

    code: str
    message: str


def explain(error: "ValidationError") -> str:
    """The first mistake that pydantic found, and where it is."""
    first = error.errors()[0]
    place, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause
