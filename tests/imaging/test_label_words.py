import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.imaging.label_words import parse_label, parse_readout, resembles_readout


@pytest.mark.parametrize(
    ("text", "side", "site", "position"),
    [
        ("R10", "right", None, "10:00"),
        ("L-3-11", "left", None, "3:00"),
        ("RT1", "right", None, None),
        ("R-THY|", "right", "thyroid", None),
        ("LTHY", "left", "thyroid", None),
        ("LTTHYROID SAG", "left", "thyroid", None),
        ("甲状腺右叶", "right", "thyroid", None),
        ("左乳１０点", "left", "mammary", "10:00"),
        ("l-Breast 3:30", "left", "mammary", "3:30"),
        ("RIGHT BREAST 2 O'CLOCK 4 CM FN", "right", "mammary", "2:00"),
        ("LT BREAST PALPABLE LUMP", "left", "mammary", None),
        ("RTUOQ", "right", "mammary", None),
        ("LÓBULO IZQ", "left", "lobe", None),
        ("DER", "right", None, None),
        ("LAX", "left", "armpit", None),
        ("RT BREAST AXILLA", "right", "armpit", None),
        ("ITSMO", None, "elsewhere", None),
    ],
)
def test_labels(text, side, site, position):
    label = parse_label(text)
    assert (label.side, label.site, label.position) == (side, site, position)


@pytest.mark.parametrize(
    "text",
    [
        *("MADEUP, L", "R MADEUP", "R BREWSTER", "WRIGHT", "VAN DER MADEUP", "左某某", "REAST"),
        *("L12-5", "L 1.23 cm", "1 L 12.3mm", "RI 0.65", "RT/LT", "TIRADS 2", "4cm", ""),
    ],
)
def test_names_probes_and_figures_are_no_labels(text):
    assert parse_label(text) is None


@pytest.mark.parametrize(
    ("text", "mm"),
    [
        ("D=5.8 mm", 5.8),
        ("距离 0.34 cm", 3.4),
        ("1 L 1.17 cm", 11.7),
        ("+ Dist 1,2cm", 12),
        ("D2 12.5mm", 12.5),
        ("D12.5mm", None),
        ("D 12.5mm", 12.5),
        ("=19.3 mm", 19.3),
        ("+ Nodule 1 W 0.82 cm", 8.2),
        ("+ Isthmus 0.31 cm", None),
        *((text, None) for text in ("4cm", "3.5cm", "D 4.0cm", "4.5 cm/s", "SV 2.0mm", ".8 mm")),
        *((text, None) for text in ("1.25 cm2", "Circ 3.21 cm", "d 1.25 cm", "L 0.00 cm")),
    ],
)
def test_readouts(text, mm):
    assert parse_readout(text) == mm


def test_a_cut_readout_is_told_from_a_scale():
    assert all(map(resembles_readout, (".8 mm", "D=67mm", "ii mm", "L 076 cm")))
    assert not any(map(resembles_readout, ("3.5cm", "SV 2.0mm", "12.25 cm/s", "d 1.25 cm")))


@given(st.text(st.sampled_from("LRTBHYAX 0123-:.|左乳点cm") | st.characters(), max_size=30))
def test_no_text_of_a_line_is_kept(text):
    label = parse_label(text)
    if label:
        assert label.side in ("left", "right", None)
        assert label.position in [None, *(f"{h}:{m}" for h in range(1, 13) for m in ("00", "30"))]
