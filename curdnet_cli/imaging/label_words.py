"""What a line of a scanner's screen means: a typed label, a caliper's read-out, or neither."""

import re
import unicodedata
from dataclasses import dataclass

_SIDES = {
    "left": "LEFT LFT LT L IZQUIERD[AO] IZQ 左侧? 左側",
    "right": "R[I1L]GHT RGT RT R DERECH[AO] DER 右侧? 右側",
}
# Where a label names several, the first of these counts.
_SITES = {
    "armpit": "AXILLA(?:RY)? AXILA AXI? 腋[下窝窩]?",
    "elsewhere": "ISTHMUS ISTH ISTMO ITSMO [峡峽]部? LN LYMPH NODES? NECK KIDNEY 淋巴[结結]?",
    "mammary": "BREAST BRST BRE? B MAMA 乳[腺房]? [UL][OI]Q RETROAREOLAR SUBAREOLAR",
    "thyroid": "THYROIDES THYROID THYR? TH TIROIDES 甲[状狀]腺",
    "liver": "LIVER HIGADO 肝[脏臟]?",
    "lobe": "LOBE LOBULO [叶葉]",
}
_OTHER_WORDS = (
    "TRANSVERSE TRANS TRV TRA TR TS SAGITTAL SAG LONGITUDINAL LONG LS ANTIRADIAL ANTI ARAD RADIAL "
    "RAD UPPER LOWER INNER OUTER MIDDLE MID SUP INF MED LAT POLE MASS NODULE LESION CYST PALPABLE "
    "PALP AREA NIPPLE FROM FN AT US [上中下内外] 象限 [极極] [结結][节節] [纵横橫縱]切?"
)
_CLOCK = (
    r"(?P<hour>1[0-2]|0?[1-9]) ?(?:[:;](?P<minutes>[03]0)|O['’ /]?C(?:LOCK)?|[点點][钟鐘]?|H\b)"
)
_DISTANCE = r"N ?\+ ?\d+|\d+(?:\.\d)? ?[CM]M"


def _either(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


_KINDS = {
    **{site: _either(words) for site, words in _SITES.items()},
    **{side: _either(words) for side, words in _SIDES.items()},
    "word": _either(_OTHER_WORDS),
    "clock": _CLOCK,
    "distance": _DISTANCE,
    "number": r"\d{1,2}(?!\d)",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
_GAP = re.compile(r"[\s\-_.,，、:;/#()+]*")
# The text cursor stands after a label, and is read as one of these.
_CURSOR = re.compile(r"[|!\]}IJ]$")
# A probe is named as L12-5 is, and a length as in L 1.23 cm.
_NO_LABEL = re.compile(
    r"L\d{1,2}-\d{1,2}|\W*\d? ?L\d?\W*(?:\d+\.\d+ ?(?:[CM]M)?|\d+ ?MM|\d{3} ?CM)"
)
_LONGEST_LABEL = 60

_NAME = r"(?:D?IST(?:ANCE)?|DIAM(?:ETER)?|LENGTH|WIDTH|HEIGHT|AP|[DLWH]|距[离離]|[长宽厚直][径度]?)"
_INDEX = r"(?:[1-9A-C](?![\d.,]))?"
_LESION = rf"(?:(?:MASS|NODULE|LESION|CYST|结节|肿块) ?{_INDEX} ?)?"
_READOUT = re.compile(
    rf"(?P<lead>(?:[^\w.,]{{1,2}}|[X十])? ?{_INDEX} ?{_LESION}(?:{_NAME} ?{_INDEX})? ?[=:.+]? ?)"
    r"(?P<number>\d{1,3}[.,]\d{1,3})[ .]?(?P<unit>[CM]M)"
)
_ANY_LENGTH = re.compile(r"MM\b|\d\d ?CM(?![/2²3³])|^[+X×]? ?\d? ?(?:D?IST|距[离離向])")
_NO_CALIPER = re.compile(r"SV|GATE|DEPTH|CIRC|AREA|VOL|深度|周长|面积|/S|FN|NIPPLE")


@dataclass(frozen=True)
class Label:
    side: str | None
    site: str | None
    """An organ, `lobe`, `armpit` or `elsewhere`."""
    position: str | None
    """The clock position, as in `10:00`."""
    is_initial: bool
    """The side is one letter and nothing else says that it is a side. It may be anything."""


def parse_label(text: str, is_sure: bool = True) -> Label | None:
    """None unless all of the line is a sonographer's words, or it starts as a label does.

    So no name is a label, whatever initials it has. A bare number is an hour only if `is_sure`.
    """
    text = _plain(text)[:_LONGEST_LABEL]
    if text in ("LL", "RL"):
        return Label("left" if text == "LL" else "right", "lobe", None, is_initial=False)
    words, rest = _words(text)
    sides = [(kind, found[0]) for kind, found in words if kind in _SIDES]
    sites = [(kind, found[0]) for kind, found in words if kind in _SITES]
    named = [kind for kind, word in sites if len(word) > 2 or not word.isascii()]
    if rest and not (sides and named):
        return None
    if len({side for side, _ in sides}) > 1 or _NO_LABEL.fullmatch(text):
        return None
    kinds = [kind for kind, _ in sites]
    site = next((kind for kind in _SITES if kind in kinds), None)
    clocks = [found for kind, found in words if kind == "clock"]
    position = None
    if len(clocks) == 1:
        position = f"{int(clocks[0]['hour'])}:{clocks[0]['minutes'] or '00'}"
    elif is_sure and sides and not clocks and not rest:
        position = _bare_hour(words)
    if not (sides or position or (site in ("armpit", "elsewhere"))):
        return None
    is_spelled = any(len(word) > 1 or not word.isascii() for _, word in sides)
    is_placed = site == "armpit" or re.match(r"[LR]-\d+-\d", text)
    is_told = is_spelled or (sides and not rest and (named or clocks or is_placed))
    return Label(sides[0][0] if sides else None, site, position, is_initial=not is_told)


def parse_readout(text: str) -> float | None:
    """A caliper's length in millimetres. Depth scales and Doppler figures give None."""
    found = _READOUT.fullmatch(_plain(text))
    if not found or found["lead"].strip() == ".":
        return None
    number, lead = found["number"].replace(",", "."), found["lead"].strip()
    # A depth scale reads 3.5cm or D 4.0cm, and a live caliper's depth has a small d.
    if found["unit"] == "CM" and number[-2] == "." and lead in ("", "D"):
        return None
    # D12.5 may be D1 and 2.5, with the space between them lost.
    if re.search(r"\bd\b|[A-Za-z][1-3]\d+[.,]", text) or re.match(r"0\d", number):
        return None
    millimetres = round(float(number) * (10 if found["unit"] == "CM" else 1), 2)
    return millimetres if 0 < millimetres < 400 else None


def resembles_readout(text: str) -> bool:
    """Also true of a read-out that is cut off or misread, beside which the others are no size."""
    plain = _plain(text)
    # A live caliper's depth and length, a whole depth scale, and a distance from the nipple.
    is_other = re.search(r"\bd\b|\b0\.0+ ?[cm]m|^\d\d ?cm$", text) or parse_label(text)
    return bool(_ANY_LENGTH.search(plain) and not _NO_CALIPER.search(plain) and not is_other)


def _plain(text: str) -> str:
    """Upper case, with no accents or full-width forms."""
    letters = unicodedata.normalize("NFKD", text)
    return "".join(c for c in letters if not unicodedata.combining(c)).upper().strip()


def _words(text: str) -> tuple[list[tuple[str, re.Match[str]]], str]:
    """The known words that the text starts with, and the rest. Spaces are often lost."""
    words: list[tuple[str, re.Match[str]]] = []
    place = 0
    while (gap := _GAP.match(text, place)) and (place := gap.end()) < len(text):
        matches = [(k, m) for k, pattern in _PATTERNS.items() if (m := pattern.match(text, place))]
        if not matches:
            break
        kind, found = max(matches, key=lambda match: match[1].end())
        # LTHY is L and THY, though it starts with LT.
        if found[0] in ("LT", "RT") and _PATTERNS["thyroid"].match(text, place + 1):
            found = _PATTERNS[kind].match(text, place, place + 1) or found
        words.append((kind, found))
        place = found.end()
    if place >= len(text) or _CURSOR.fullmatch(text[place:]):
        return words, ""
    # BREWSTER starts as BRE does, so the known words must end where a word does.
    while words and re.fullmatch("[A-Z]{2}", text[place - 1 : place + 1]):
        place = words.pop()[1].start()
    return words, text[place:]


def _bare_hour(words: list[tuple[str, re.Match[str]]]) -> str | None:
    """The 10 of R10, or of R-10-2, where 2 is the distance from the nipple."""
    numbers = [place for place, (kind, _) in enumerate(words) if kind == "number"]
    if len(numbers) not in (1, 2) or words[numbers[0] - 1][0] not in ("left", "right", "mammary"):
        return None
    hour = int(words[numbers[0]][1][0])
    # Alone, a 1 or 2 may number a lesion, and 11 may be a 1 and the cursor.
    is_doubtful = len(numbers) == 1 and hour in (1, 2, 11)
    return f"{hour}:00" if 1 <= hour <= 12 and not is_doubtful else None
