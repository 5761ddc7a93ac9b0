import pytest

from curdnet_cli.text.language import detect_language
from curdnet_cli.text.organs import read_exam_name


@pytest.mark.parametrize(
    ("name", "organ", "side"),
    [
        ("US BREAST LIMITED LEFT", "mammary", "left"),
        ("BI US Breast Complete Bilat", "mammary", "both"),
        ("BI US_BREAST_LTD_RT", "mammary", "right"),
        ("76642 - Ultrasound, breast and axilla (R)", "mammary", "right"),
        ("左側乳房超音波", "mammary", "left"),
        ("双侧乳腺及腋窝彩超", "mammary", "both"),
        ("US SOFT TISSUE HEAD/NECK THYROID", "thyroid", None),
        ("USS Thyroid with Doppler", "thyroid", None),
        ("US Abdomen Limited (Liver)", "liver", None),
        ("Liver, right", "liver", None),
        ("US KNEE LEFT", "us knee left", None),
    ],
)
def test_an_exams_name_gives_the_organ_and_side(name, organ, side):
    assert read_exam_name(name) == (organ, side)


@pytest.mark.parametrize(
    ("report", "language"),
    [
        ("De lever is normaal van grootte. Geen focale laesie of mass effect.", "other"),
        ("Leber normal groß, kein Nachweis einer Raumforderung. Shear wave study.", "other"),
        ("Hígado de tamaño normal, sin lesiones. Findings: normal.", "other"),
        ("Печень без особенностей, mass нет.", "other"),
        ("Gallstones. Fatty liver.", "en"),
        ("Normal thyroid, no de novo nodule is seen.", "en"),
    ],
)
def test_one_english_word_does_not_make_a_report_english(report, language):
    assert detect_language([report]) == language
