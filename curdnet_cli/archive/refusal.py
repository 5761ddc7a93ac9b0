"""A request that the reading room turns down."""

from typing import Any

from curdnet_cli.errors import CurdnetError


class Refusal(CurdnetError):
    """Programs, the page included, match on `code`. `details` go into the response beside it."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status, self.code, self.details = status, code, details

    def document(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": str(self), **self.details}}


def no_such_case() -> Refusal:
    return Refusal(404, "not_found", "There is no such case. It may have been deleted.")
