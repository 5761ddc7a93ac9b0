import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.text.cleaning import clean_id, clean_report
from curdnet_cli.text.sentences import split_sentences

BREAKS = ["<br>", "<BR />", "<br>\n", r"\.br\ "[:-1], r"\X0D\\X0A\ "[:-1], r"\X0D0A\ "[:-1]]
BREAKS += ["_x000D_", "_x000D_\n", "_x000D__x000A_", "\r\n", "\r", "\r\r\n", r"\r\n", "&lt;br&gt;"]


@pytest.mark.parametrize("mark", BREAKS)
def test_a_line_break_is_one_however_it_is_written(mark):
    assert clean_report(f"No mass.{mark}No cyst.") == "No mass.\nNo cyst."
    assert clean_report(f"其内未见明显{mark}结节。") == "其内未见明显结节。"


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\b No\b0  mass.\par No cyst.}", "No mass.\nNo cyst."),
        (r"{\rtf1\ansi\ansicpg936 \'ce\'b4\'bc\'fb\u32467?\u33410?}", "未见结节"),
        ("<p><b>Size</b> &lt;5 mm, RI >0.7</p><p>Clear.</p>", "Size <5 mm, RI >0.7\nClear."),
        (r"Liver \T\ spleen \H\normal\N\.", "Liver & spleen normal."),
        ("\ufeff未\u2ec5\u200b结节，\u2f24\u2f29正常", "未见结节，大小正常"),
        ("No calci\ufb01ca\xadtion,\xa0well-\ndefined.", "No calcification, well-defined."),
        ("Seen by Dr.\nMadeup.", "Seen by Dr. Madeup."),
    ],
)
def test_what_an_export_added_goes(written, plain):
    assert clean_report(written) == plain


def test_a_radical_becomes_the_character_of_its_name():
    named = {"SEE": "见", "LONG": "长", "GATE": "门", "LEAF": "页", "TOOTH": "齿", "WIND": "风"}
    for name, character in named.items():
        assert clean_report(unicodedata.lookup(f"CJK RADICAL C-SIMPLIFIED {name}")) == character


@pytest.mark.parametrize(
    "report",
    [
        "Gallstones: no\nPolyps: yes",
        "Gallstones No\nPolyp seen.",
        "liver normal\ngallbladder stones",
        "FINDINGS\nThe liver is normal in size and in echotexture\n\n1. Cyst\n2. No mass.",
        "The left breast shows nothing of note in any quadrant\nThere is a cyst on the right.",
        "甲状腺右叶大小形态正常，其内未见明显异常回声及占位\n左叶见一结节。",
        "结石：无\n息肉：有",
        "Size <a and b> 5 mm; C:\\notes\\a.txt",
    ],
)
def test_the_writers_own_lines_stay(report):
    assert clean_report(report) == report


ENGLISH = (
    "There is no evidence of a suspicious solid mass in the left breast, and no dilated duct or "
    "enlarged lymph node is seen. The right breast holds a simple cyst of 5 x 4 mm."
)
CHINESE = "甲状腺大小如常，实质回声均匀，其内未见明显囊性或实性结节，颈部未探及肿大淋巴结。"


@given(st.integers(32, 90), st.sampled_from([str, str.upper]))
def test_wrapping_at_any_width_is_undone(width, case):
    cleaned = clean_report(textwrap.fill(case(ENGLISH), width))
    assert cleaned.replace(".\n", ". ") == case(ENGLISH)
    lines = [CHINESE[at : at + width // 2] for at in range(0, len(CHINESE), width // 2)]
    assert clean_report("\n".join(lines)) == CHINESE


@pytest.mark.parametrize("typed", ["\ufeffA 01", "A 01\x00", " A\xa001\u200e\t", "A 01_x000D_"])
def test_an_id_loses_what_nobody_sees(typed):
    assert clean_id(typed) == "A 01"


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ms. Madeup was called on ext. 42. ", "No mass."],
        ["Seen by Dr. J. R. Madeup and Ann B. Example. ", "It is approx. 5 mm."],
        ["IMPRESSION: 1. Cyst. ", "2. Mass in segment V. ", "The rest is normal.\n", "3. None"],
        ["Mass: no. ", "Count: 2. ", "BI-RADS 4A. ", "Biopsy."],
        ["未见结节。", "余同；", "完"],
    ],
)
def test_a_sentence_does_not_end_at_an_abbreviation(sentences):
    assert split_sentences("".join(sentences)) == sentences


@given(st.text("Dr. 1\n。;Ax"))
def test_sentences_join_to_the_report(report):
    assert "".join(split_sentences(report)) == report
