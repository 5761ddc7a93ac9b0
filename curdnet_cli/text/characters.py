"""One spelling of each character, for patterns to match against."""

import re
from collections.abc import Callable
from functools import cache

HAN = "\u3400-\u9fff"
"""The Chinese characters, as a range for a pattern's character class."""

_HAN = re.compile(f"[{HAN}]")


@cache
def _simplifier() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


class _Folded(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if 0xFF01 <= code <= 0xFF5E and character != "，":
            character = chr(code - 0xFEE0)
        elif character in "\u3000\xa0":
            character = " "
        elif _HAN.match(character):
            character = _simplifier()(character)[0]
        self[code] = character
        return character


_FOLDED = _Folded()


def fold(text: str) -> str:
    """Full-width signs narrowed and traditional characters simplified, one character for one.

    A match in the folded text is therefore at the same place in `text`. The full-width comma
    stays, since it ends a clause and is never a decimal mark.
    """
    return text if text.isascii() else text.translate(_FOLDED)


def replace_folded(pattern: re.Pattern[str], replacement: str, text: str) -> tuple[str, list[str]]:
    """`text` with the matches in its folded form replaced, and what stood there, last first."""
    gone = []
    for found in reversed(list(pattern.finditer(fold(text)))):
        gone.append(text[found.start() : found.end()])
        text = text[: found.start()] + found.expand(replacement) + text[found.end() :]
    return text, gone


def has_han(text: str) -> bool:
    return _HAN.search(text) is not None
