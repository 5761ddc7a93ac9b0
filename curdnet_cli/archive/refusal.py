"""A request that the reading room turns down."""

from typing import Any

from curdnet_cli.errors import CurdnetError


class Refusal(CurdnetError):
    """Programs, the page included, match on `code`. `details` are given beside it."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code, self.details = code, details


def no_such_case() -> Refusal:
    return Refusal("not_found", "There is no such case. It may have been deleted.")
