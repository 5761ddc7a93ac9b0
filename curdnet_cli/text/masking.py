"""Placeholders for what a draft must never invent or reuse: sizes, positions, dates and ids."""

import re

from curdnet_cli.text.sentences import PLACEHOLDER

# The patterns see a copy of the report with full-width letters and signs narrowed, one character
# for one. The full-width comma stays, since it ends a clause and is never a decimal mark.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if code != ord("，")}

_NUMBER = r"(?<!\d)(?:\d++(?:[.,·]\d++|。\d++(?=\s?[cm]m))?|(?<![a-z_.)])\.\d++)"
_TO = r"\s?(?:[-–—~〜至到±]|to)\s?"
_VALUE = rf"{_NUMBER}(?:{_TO}{_NUMBER})?"
_CM = r"(?:cms?|㎝|厘米|公分|centimet(?:er|re)s?)"
_MM = r"(?:mm|㎜|毫米|millimet(?:er|re)s?)"
_UNIT_END = r"(?!(?!x\s?\d|CDFI)[a-z]|[²³]|\^?[23](?![\d.个枚处])|/s)"
_SIDE_NAME = r"(?:\s?\([^()\d]{1,15}\))?"
_SIDE = rf"{_VALUE}(?:\s?(?:{_CM}|{_MM}){_UNIT_END})?"
_BY = rf"{_SIDE_NAME}\s{{0,3}}(?:[x×*✕✖╳乘]|by)\s{{0,3}}(?:(?:[lwhd长宽高厚]|ap):?\s?)?"
_OTHER_UNIT = (
    r"(?:(?:[cm]?m/s(?:ec)?|[cm]m\^?[23²³]|mmhg|kpa|db|mhz|ml|cc|bpm|k?g|m|[-\s]?years?[-\s]old"
    r"|weeks?|days?)(?![a-z])|[%°岁周克天]|次/分|毫升|立方|平方|厘米/秒)"
)
_MEASURED = (
    r"(?:[约径厚宽长深]为?|大小为?|(?<![a-z])(?:psv|edv|vmax|measur(?:es|ing)|diameter(?: of)?))"
)
_COUNTED = r"\s?(?:[个枚处条根支年月分级类肋区点]|/\d|o['’]?\s?clock)"

_HOUR = r"(?<![\d.])(?:1[0-2]|0?[1-9])(?:[:.][03]0|\.5)?"
_CLOCK = r"\s?(?:点(?!状)半?钟?|o['’]?\s?clock)"

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:1[0-2]|0?[1-9])", r"(?:3[01]|[12]\d|0?[1-9])"
_MONTH_NAME = (
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_NTH = rf"{_DAY}(?:st|nd|rd|th)?"
_HAN_NUMBER = "[〇○零一二三四五六七八九十]"
_DATES = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d|\d\d-\d\d-\d\d|\d\d\.\d\d\.\d\d",
    rf"{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d",
    rf"(?:{_YEAR}|\d\d)\s?年\s?{_MONTH}\s?月(?:\s?{_DAY}\s?[日号]?)?",
    rf"{_YEAR}\s?年|{_MONTH}月{_DAY}[日号]",
    rf"{_HAN_NUMBER}{{4}}年(?:{_HAN_NUMBER}{{1,2}}月(?:{_HAN_NUMBER}{{1,3}}[日号])?)?",
    rf"{_NTH}[-\s]?(?:of )?{_MONTH_NAME}(?:\.?,?[-\s]?{_YEAR}|-\d\d)?",
    rf"{_MONTH_NAME}\.?\s(?:{_NTH},?\s{_YEAR}|(?:of )?{_YEAR}|{_NTH})",
    rf"{_YEAR}[-/.]{_MONTH}|{_MONTH}[-/]{_YEAR}",
    rf"(?:(?<=\bin )|(?<=\bsince )|(?<=\bfrom )){_YEAR}",
)
_TIME = r"(?:[\sT]?\d\d?:\d\d(?::\d\d)?(?:\s?[ap]m\b)?)?"
_NOT_A_SIZE = rf"(?!\d|\s?(?:{_CM}|{_MM}|{_OTHER_UNIT}|[x×*]\s?\d))"
_ID_LABEL = (
    r"(?:(?:住院|门诊|检查|超声|病历|病案|病理|登记|证|卡|编|床)号码?|电话"
    r"|(?<![a-z])(?:mrn|id|accession|phone|tel)(?![a-z])(?:\s(?:number|no\.?))?)"
)
_CODE = r"(?<![a-z\d])(?:[a-z]{1,4}-?)?"

# In order of precedence. A rule is (what leads up to the value and stays, the value, its name).
_RULES = (
    ("", rf"(?-i:{PLACEHOLDER.pattern})|rads[-\s:]{{0,3}}(?:category\s)?[0-6](?!\d)", None),
    (rf"{_ID_LABEL}[\s:#]{{0,3}}", r"[a-z]{0,4}-?\d[a-z\d]*(?:-[a-z\d]+)*", "_ID_"),
    ("", rf"(?<!\d)(?:{'|'.join(_DATES)}){_TIME}{_NOT_A_SIZE}", "_DATE_"),
    ("", rf"{_SIDE}(?:{_BY}{_SIDE}){{2}}", "_3DS_"),
    ("", rf"{_SIDE}{_BY}{_SIDE}", "_2DS_"),
    ("", rf"{_VALUE}[-\s]{{0,2}}{_CM}{_UNIT_END}", "_SCM_"),
    ("", rf"{_VALUE}[-\s]{{0,2}}{_MM}{_UNIT_END}", "_SMM_"),
    ("", rf"{_HOUR}点?{_TO}{_HOUR}{_CLOCK}", "_LocR_"),
    ("", rf"{_HOUR}{_CLOCK}|(?<![\d:])(?:1[0-2]|[1-9]):[03]0(?![\d:])", "_Loc_"),
    # "Above 1" and "below 1" are findings, and stay.
    (r"(?:纵横比|aspect ratio)(?:[约为值:=\s]|is|of){0,4}", _NUMBER, "_r_"),
    ("", rf"{_VALUE}(?=\s?{_OTHER_UNIT})", "_NUM_"),
    ("", rf"{_CODE}(?:\d{{6,}}+[a-z]?|\d{{2,4}}(?:-\d{{3,}}+)+)(?:-\d++)*", "_ID_"),
    ("", rf"(?=\d+[.·]\d|0,\d){_VALUE}", "_NUM_"),
    (rf"{_MEASURED}[\s:=]{{0,2}}", rf"(?>{_VALUE})(?!{_COUNTED})", "_NUM_"),
)
_VALUES = [re.compile(value, re.IGNORECASE) for _, value, _ in _RULES]
_LEADS = [re.compile(f"{lead}$", re.IGNORECASE) if lead else None for lead, _, _ in _RULES]
_LONGEST_LEAD = 32
_START = re.compile(rf"(?<!\d)\d|[_.]|(?<![a-z])[a-z]|rads|{_HAN_NUMBER}{{4}}", re.IGNORECASE)
_ANY_NUMBER = re.compile(rf"\d(?!DS_)|{_HAN_NUMBER}{{4}}年")


def mask_report(text: str) -> str:
    """Replace sizes, clock positions, other measured values, dates and ids with placeholders.

    Categories, grades and counts stay. Masking a masked report changes nothing.
    """
    while _ANY_NUMBER.search(text) and (masked := _mask_once(text)) != text:
        text = masked
    return text


def _mask_once(text: str) -> str:
    narrow = text.translate(_NARROW)
    pieces, copied, position = [], 0, 0
    while start := _START.search(narrow, position):
        position = start.end()
        for (_, _, name), lead, value in zip(_RULES, _LEADS, _VALUES, strict=True):
            at = start.start()
            found = value.match(narrow, at)
            if found and (lead is None or lead.search(narrow, max(0, at - _LONGEST_LEAD), at)):
                position = found.end()
                if name:
                    pieces += [text[copied:at], name]
                    copied = position
                break
    return "".join(pieces) + text[copied:]
