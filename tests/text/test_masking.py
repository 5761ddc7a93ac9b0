import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.text.masking import mask_report
from curdnet_cli.text.sentences import PLACEHOLDER

WHOLE = {
    "_2DS_": "1.2×0.8cm|12*8 mm|1.2cm x 0.8cm|1.2cmx0.8cm|１．２×０．８ｃｍ|1.2厘米×0.8厘米"
    "|1,2 x 0,8 cm|12 by 8 mm|12x8|1.2 cm (AP) x 0.8 cm|12×W8mm",
    "_3DS_": "1.2X0.8X0.5CM|1.2cm*0.8cm*0.6cm|12 × 8 × 5 毫米"
    "|12 (L) x 8 (W) x 9 (H) mm|12 AP x 8 TR x 9 CC mm",
    "_SCM_": "0.8cm|.5 cm|0.5~0.8cm|0,8 cm|5公分|0.8㎝|2 centimetres|two centimeters|一点五厘米",
    "_SMM_": "5mm|5-mm|5-8 mm|５ｍｍ|3毫米",
    "_Loc_": "3点|11点钟|3 o'clock|12 o’clock|10:00|9 o/c|9oc|three o'clock|十一点钟",
    "_LocR_": "10-11点|2点至3点|2-3 o'clock|12-1:00",
    "_DATE_": "2023-01-05|2023/1/5 14:30|2023年1月5日|2023年1月|05.01.2023|1/5/23|20230105"
    "|5 January 2023|Jan 5, 2023|March 2021|5-Jan-23|二〇二三年一月五日|Mar '22|2150-03-14"
    "|2:30 PM|14:32|9 am",
    "_ID_": "US2023-00123|0012345678|12345620001231002X|100-1234-5678|617.555.0142"
    "|(617) 555-0142|20260601-A3F9C1",
}


@pytest.mark.parametrize(
    ("value", "name"), [(v, name) for name, values in WHOLE.items() for v in values.split("|")]
)
def test_a_value_becomes_one_placeholder(value, name):
    assert mask_report(f"见{value}，余同前。") == f"见{name}，余同前。"
    assert mask_report(f"Seen: {value}. Rest as before.") == f"Seen: {name}. Rest as before."


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("BI-RADS 4a, 12 mm", "BI-RADS 4a, _SMM_"),
        ("BIRADS3,5mm", "BIRADS3,_SMM_"),
        ("纵横比约0.65", "纵横比约_r_"),
        ("RI：0.61，PSV 45cm/s", "RI：_NUM_，PSV _NUM_cm/s"),
        ("Volume 5 cm3, 12.5 kPa", "Volume _NUM_ cm3, _NUM_ kPa"),
        ("厚约18，见2个结节", "厚约_NUM_，见_NUM_个结节"),
        ("住院号：A123。MRN 4711.", "住院号：_ID_。MRN _ID_."),
        ("右乳10、11点钟，直径分别为8、6mm", "右乳_Loc_、_Loc_，直径分别为_SMM_、_SMM_"),
        ("Cysts of 3, 5 and 7 mm", "Cysts of _SMM_, _SMM_ and _SMM_"),
        ("分别为1.2和1.5cm", "分别为_SCM_和_SCM_"),
        ("at 2 and 10 o'clock", "at _Loc_ and _Loc_"),
        ("两点钟方向见一点状强回声，距乳头两厘米", "_Loc_方向见一点状强回声，距乳头_SCM_"),
        ("In segment 7, 12 and 9 mm", "In segment _NUM_, _SMM_ and _SMM_"),
        ("N+2, Vs 35, 45 y/o, Age: 92. Next", "N+_NUM_, Vs _NUM_, _NUM_ y/o, Age: _NUM_. Next"),
        ("Count: 2. Grade 1-2, 3rd rib.", "Count: _NUM_. Grade _NUM_, _NUM_ rib."),
        ("弹性评分3分，第3、4肋，S4段", "弹性评分_NUM_分，第_NUM_、_NUM_肋，S_NUM_段"),
        ("forty-five-year-old, 四十五岁", "_NUM_-year-old, _NUM_岁"),
        ("Call ext. 42. No mass.", "Call ext. _ID_. No mass."),
        ("厚0.3cm。2.右叶", "厚_SCM_。2.右叶"),
    ],
)
def test_the_words_around_a_value_stay(text, masked):
    assert mask_report(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "BI-RADS 4a. TI-RADS 3-4类，C-TIRADS 4B，TR4.",
        "纵横比>1，纵横比略大于1，见一低回声，两个结节，十二指肠。",
        "提示：1、左乳结节 2、右乳囊肿；（3）未见。\n4）余同",
        "IMPRESSION: 1. One cyst. 2. Two masses.\n3) BI-RADS Category 2",
        "1. Cyst. 2. Mass. 2D and 3D views.",
        "_2DS_ _3DS_ _SCM_ _SMM_ _Loc_ _LocR_ _r_ _DATE_ _ID_ _NUM_ _Side_ _Category_ _Advice_",
    ],
)
def test_fixed_terms_lists_and_placeholders_stay(text):
    assert mask_report(text) == text


PIECES = "1|12|2023|0.8|.|,|-|/|x|×| |cm|mm|点|年|月|约|ID|RADS|Jan|_|_2DS_|a|:|１"


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=20).map("".join))
def test_masking_twice_changes_nothing(text):
    masked = mask_report(text)
    assert mask_report(masked) == masked


@given(
    st.lists(st.sampled_from(["17", "92", "2023", "0.8", *".,-/x +:点年约N", "cm"])).map("".join)
)
def test_no_number_is_left_in_running_text(text):
    assert not re.search(r"\d", PLACEHOLDER.sub("", mask_report(f"see {text}".replace(".", "/"))))


@given(
    st.lists(st.decimals("0.1", "250", places=1).map(str), min_size=1, max_size=3),
    st.sampled_from(["x", "×", " x ", "*", "X", "cm×", " mm x "]),
    st.sampled_from(["cm", " mm", "厘米", "MM"]),
    st.sampled_from(".,"),
)
def test_no_digit_of_a_size_is_left(sides, by, unit, mark):
    masked = mask_report(f"大小{by.join(sides).replace('.', mark)}{unit}。")
    assert len(PLACEHOLDER.findall(masked)) == 1
    assert not re.search(r"\d", PLACEHOLDER.sub("", masked))
