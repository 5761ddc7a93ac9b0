"""Organ names, as tables spell them."""

import re
import unicodedata
from functools import lru_cache

SIDES = ("left", "right")

_SPELLINGS = {
    "mammary": "mammary|mammary gland|mammary glands|breast|breasts|乳腺|乳房|乳",
    "thyroid": "thyroid|thyroid gland|甲状腺|甲狀腺",
    "liver": "liver|hepatic|肝|肝脏|肝臟|肝胆|肝胆胰|肝胆胰脾|肝胆脾胰",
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

# Words that an exam's name has around the organ: its side, the modality, and nodes seen with it.
_AROUND = re.compile(
    r"\b(?:left|right|both|bilateral|ultrasound|us|sonography|scan|exam|of|the)\b"
    r"|[双左右两]侧?|彩色多普勒|彩超|b超|超声|检查|[及和+、][^及和+、]{0,6}淋巴结|[()\-_,:]"
)


@lru_cache(maxsize=1024)
def canonical_organ(name: str) -> str:
    """The lower-case name that curdnet uses. A name that it does not know stands for itself."""
    plain = " ".join(unicodedata.normalize("NFKC", name).lower().split()).rstrip(".。 ")
    return _ORGANS.get(" ".join(_AROUND.sub(" ", plain).split()), plain)
