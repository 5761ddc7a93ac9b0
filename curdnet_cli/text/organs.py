"""Organ names, as tables spell them."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from curdnet_cli.text.characters import fold

SIDES = ("left", "right")

_SPELLINGS = {
    "mammary": "mammary|mammary gland|mammary glands|breast|breasts|乳腺|乳房|乳",
    "thyroid": "thyroid|thyroid gland|甲状腺",
    "liver": "liver|hepatic|肝|肝脏|肝胆|肝胆胰|肝胆胰脾|肝胆脾胰",
    "kidney": "kidney|kidneys|renal|肾|肾脏",
    "gallbladder": "gallbladder|gall bladder|胆囊",
    "pancreas": "pancreas|胰腺",
    "spleen": "spleen|脾|脾脏",
    "abdomen": "abdomen|abdominal|腹部",
    "heart": "heart|cardiac|心脏",
    "carotid": "carotid|carotids|carotid artery|carotid arteries|颈动脉",
    "prostate": "prostate|前列腺",
    "bladder": "bladder|膀胱",
    "uterus": "uterus|子宫",
}
KNOWN_ORGANS = frozenset(_SPELLINGS)
_ORGANS = {name: organ for organ, names in _SPELLINGS.items() for name in names.split("|")}

# Words that an exam's name has around the organ: its side, the modality, its extent, a billing
# code, and the nodes that are seen with it.
_AROUND = re.compile(
    r"\b(?:(?:and|with|w|incl\w*)\W{1,2})?(?:axillae?|(?:(?:cervical|axillary|neck) )?"
    r"(?:lymph )?nodes|(?:colou?r )?doppler|duplex|elastography|contrast)\b"
    r"|\b(?:left|right|lt|rt|l|r|both|bilat(?:eral)?|bil|bi|uni(?:lat(?:eral)?)?|ultraso\w+|u/s"
    r"|uss?|usg|sono\w*|echography|scan|exam\w*|study|of|the|limited|ltd|complete|comp|targeted"
    r"|focused|whole|diagnostic|diag|screening|routine|follow.?up|real.?time|[a-z]{0,3}\d{3,})\b"
    r"|[双左右两单]侧?|彩色多普勒|彩色|彩超|b超|超声波?|超音波|检查|常规|高频|扫描"
    r"|[及和+、][^及和+、]{0,6}(?:淋巴结|腋[窝下])|[()\[\]\-_,:/^.]"
)
# Exams that are named for a region, and are of one organ in practice.
_REGIONS = re.compile(
    r"(?P<thyroid>(?:soft tissues? )?(?:(?:head (?:and |& )?)?neck (?:and |& )?thyroid"
    r"|thyroid (?:and |& )?(?:neck|parathyroid))(?: soft tissues?)?)"
    r"|(?P<liver>(?:abdomen |abdominal )?(?:liver(?: and| &)?(?: gall ?bladder| gb)?"
    r"|hepatobiliary))"
)
_LEFT = re.compile(r"\b(?:left|lt|l)\b|左")
_RIGHT = re.compile(r"\b(?:right|rt|r)\b|右")
_BOTH = re.compile(r"\b(?:both|bilat(?:eral)?|bil|bi)\b|[双两]")
_PAIRED = frozenset({"mammary", "thyroid", "kidney", "carotid"})


class ExamName(NamedTuple):
    organ: str
    side: Literal["left", "right", "both"] | None


@lru_cache(maxsize=1024)
def read_exam_name(name: str) -> ExamName:
    """The organ and side of a name such as `US BREAST LIMITED LEFT`.

    A name that curdnet does not know stands for itself, in lower case, with no side.
    """
    plain = " ".join(unicodedata.normalize("NFKC", name).lower().split()).rstrip(".。 ")
    words = fold(plain).replace("_", " ")
    core = " ".join(_AROUND.sub(" ", words).split())
    region = _REGIONS.fullmatch(core)
    organ = (region and region.lastgroup) or _ORGANS.get(core, plain)
    if organ not in _PAIRED:
        return ExamName(organ, None)
    left, right = _LEFT.search(words), _RIGHT.search(words)
    if left and right:
        return ExamName(organ, "both")
    # "BI" is also the breast imaging department's prefix, so a single side outranks it.
    if left or right:
        return ExamName(organ, "left" if left else "right")
    return ExamName(organ, "both" if _BOTH.search(words) else None)


def canonical_organ(name: str) -> str:
    """The lower-case name that curdnet uses. A name that it does not know stands for itself."""
    return read_exam_name(name).organ
