"""A report or an id as it was written, without what an export added to it."""

import html
import re
import unicodedata

from striprtf.striprtf import rtf_to_text

from curdnet_cli.text.characters import HAN, fold, has_han
from curdnet_cli.text.sentences import ABBREVIATION
from curdnet_cli.text.terms import is_ordinary

_EXCEL_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff]|200[B-F]|FEFF)_")
# HL7 version 2, section 2.7: delimiters, highlighting, hexadecimal bytes and formatting.
_HL7_ESCAPE = re.compile(
    r"\\(?:([FSTREHN])|X((?:[0-7][0-9A-Fa-f])+)|\.(br|sp|ce|fi|nf|in|ti|sk) ?[+-]?\d*)\\"
)
_HL7_SIGNS = {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\", "sk": " "}
_HL7_SIGNS |= dict.fromkeys(("br", "sp", "ce"), "\n")
_ENTITY = re.compile(r"&#?\w{2,8};")
_ATTRIBUTES = r"(?:\s[^<>=]{1,30}=[^<>]{0,500})?\s?/?"
_LINE_BREAK = re.compile(
    rf"(?i:</?br{_ATTRIBUTES}>|</(?:p|div|li|tr|h[1-6])>)(?:\r?\n)?|(?:\\r)?\\n(?![a-z]+\\)"
    r"|\r*+\n|\r++|[\v\f\x85\u2028\u2029]"
)
_TAG = re.compile(
    r"</?(?:p|div|span|font|b|i|u|em|strong|[uo]l|li|table|tbody|t[rdh]|h[1-6]|pre|html|body)"
    rf"{_ATTRIBUTES}>",
    re.IGNORECASE,
)
# The two joiners are letters of a kind in Arabic and Indic scripts, and stay there.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e"
    r"\u2060-\u206f\ufe00-\ufe0f\ufeff]|(?<![\u0600-\u0dff])[\u200c\u200d]"
)
# Text copied from a PDF has radicals for characters. NFKC maps the Kangxi block, and not these.
_RADICALS = str.maketrans(
    "⺎⺒⺜⺝⺠⺩⺮⺼⻁⻄⻅⻆⻉⻊⻋⻑⻓⻔⻗⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰",
    "兀巳日月民王竹月虎西见角贝足车長长门雨青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙",
)
_LOOK_ALIKE = re.compile(r"[\xa0\u2000-\u200a\u202f\u2e80-\u2fdf\uf900-\ufb06]")

_ENDED = re.compile(
    r"(?:[.。!?;:】\]=*_-]|[.。][)\"”]|(?:[:–—=?\t-]|\.\.)\s*(?i:no|not|无|未见|有)|[a-z] +No"
    r"|(?:结节|[肿包]块|结石|钙化)未见)$"
)
_UNFINISHED = re.compile(
    rf"(?:{ABBREVIATION}|[,，、(×]|(?<![\w-])(?:a|(?i:an|the|no|not|nor|of|or|and|in|at|to|by|for"
    r"|with|without|within|is|are|any|x|suspicious|discrete|focal|definite|significant|evidence"
    r"|measuring|measures))|[未无不及或与和的于约见]|未探|(?<!不)明[显确]|未发现|[未无]明"
    r"|[见及](?:明[显确])?(?:异常|肿大)的)$"
)
_NEW_ITEM = re.compile(
    rf"[-*•·#=【\[]|\(?(?:\d\d?|[a-z一二三四五六七八九十])(?:[.)](?!\d)|、(?!\d))|[①-⑳]"
    rf"|[A-Za-z][A-Za-z /()#-]{{0,30}}\d?:(?!\d)|[{HAN} ]{{1,8}}\d?:|[A-Za-z ]{{2,30}} [-–] "
    r"|(?i:findings?|impression|conclusions?)$|(?:超声|检查)(?:所见|提示|诊断|描述)$"
)
_WHOLE_STATEMENT = re.compile(
    r"(?:占位|异常|[正如]常|结节|均匀|清晰?|扩张|病变|信号|术后|光滑|[cm]m)$"
)
_NEW_PLACE = re.compile(r"[左右双两肝胆胰脾肾余]|甲状|峡部|乳腺|颈部|腋|CDFI")
_TITLE = re.compile(r"(?:报告单?|医院|中心|科|所见|提示|描述|诊断|印象|结论|意见)$")
_FULL_LINE = 30
"""No system wraps its lines at fewer columns than this."""


def clean_report(text: str) -> str:
    """Plain text with a line break only where the writer made one."""
    if text.lstrip().startswith("{\\rtf"):
        text = rtf_to_text(text, errors="replace")
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _unescape(text))
    text = _HIDDEN.sub("", _TAG.sub("", _LINE_BREAK.sub("\n", text)))
    text = _LOOK_ALIKE.sub(
        lambda found: unicodedata.normalize("NFKC", found[0]).translate(_RADICALS), text
    ).strip()
    return _unwrap([line.rstrip() for line in text.split("\n")]) if "\n" in text else text


def clean_id(text: str) -> str:
    """An id without the characters that nobody sees, which would keep it from matching."""
    visible = (c for c in _unescape(text) if unicodedata.category(c) not in ("Cc", "Cf"))
    return "".join(visible).replace("\xa0", " ").strip()


def _unescape(text: str) -> str:
    def hl7(escape: re.Match[str]) -> str:
        if escape[2]:
            return bytes.fromhex(escape[2]).decode("ascii")
        return _HL7_SIGNS.get(escape[1] or escape[3], "")

    return _HL7_ESCAPE.sub(hl7, _EXCEL_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text))


def _unwrap(lines: list[str]) -> str:
    folded = [fold(line).strip() for line in lines]
    widths = [len(line) + sum(c > "\u2e7f" for c in line) for line in lines]
    margin = max(*widths, _FULL_LINE)
    pieces, closed = [lines[-1]], False
    for at in reversed(range(len(lines) - 1)):
        line, following = folded[at], folded[at + 1]
        # A writer who closes this sentence further down would have closed it here too.
        closed = closed or bool(re.search(r"[.。;](?!\d)", following))
        next_word = 3 if has_han(following) else len(following.partition(" ")[0]) + 1
        if _runs_on(line, following, closed, full=widths[at] + next_word >= 0.85 * margin):
            pieces[-1] = pieces[-1].lstrip()
            pieces.append(lines[at] + ("" if has_han(line[-3:] + following[:3]) else " "))
        elif re.search(r"[a-z]-$", line) and re.match("[a-z]", following):
            pieces[-1] = pieces[-1].lstrip()
            pieces.append(lines[at])
        else:
            pieces.append(lines[at] + "\n")
            closed = False
    return "".join(reversed(pieces))


def _runs_on(line: str, following: str, closed: bool, full: bool) -> bool:
    if not line or not following or _NEW_ITEM.match(following) or _TITLE.search(line[-4:]):
        return False
    tail = line[-24:]
    if _UNFINISHED.search(tail) and (tail.endswith(".") or not _ENDED.search(tail)):
        return True
    if _ENDED.search(re.sub(r"_\w+_$", "0", tail)):
        return False
    if has_han(tail):
        apart = _WHOLE_STATEMENT.search(tail) and _NEW_PLACE.match(following)
        denying = re.search(
            r"(?:未见|未探及|无)[^,，。;]{0,6}(?:异常|肿大|[回液实囊][声性])$", tail
        )
        return not apart and closed and bool(full or denying)
    if line.isupper():
        return closed and full and following.isupper()
    first = following.split()[0]
    if first[0].islower():
        return closed or (full and len(line) >= 40)
    return closed and full and not (first[0].isupper() and is_ordinary(first))
