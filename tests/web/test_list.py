"""The list of lesions on the page, in Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from curdnet_cli.demo.phantom import SimulatedLesion, draw_scan
from curdnet_cli.finder.lesion import Evidence
from curdnet_cli.wording.exam_list import ListedLesion, View
from tests.served_room import button, listed_case, write_loop

OUTLINE = ((32, 36), (48, 24), (64, 36), (48, 48))


def view(frame, **facts):
    return View("IM1", frame, (32, 24, 64, 48), OUTLINE, 0.6, **facts)


@pytest.fixture
def show(page, server, tmp_path):
    """Opens an exam with this list, for a reader who has signed before."""

    def show(files=None, **listed):
        case = listed_case(server.room, files or [write_loop(tmp_path / "IM1")], **listed)
        page.evaluate("localStorage.setItem('signer', 'Signer')")
        page.goto(f"{server.url}#case/{case['id']}")
        expect(page.locator("#stage img")).to_be_visible()
        return case["id"]

    return show


def sign_by_keys(page, keys):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#state")).to_contain_text("SignedSigner")


def chip(page, group, name):
    return page.get_by_role("group", name=group, exact=True).get_by_role("button", name=name)


def says(page, pattern):
    expect(page.locator("#text")).to_have_value(re.compile(pattern, re.DOTALL))


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("organ", ["thyroid", "mammary", "liver"])
def test_a_normal_exam_is_signed_in_three_actions(page, server, show, organ, language):
    case_id = show(organ=organ, language=language)
    keys = ["Alt+Enter", *["1"] * (organ == "mammary"), "Control+Enter"]
    sign_by_keys(page, keys)
    signed = server.archive.case(case_id)
    assert signed["boxes"] == [] and server.archive.findings.read(signed["report"], organ) == set()


def test_two_measured_nodules_are_scored_and_signed_by_keyboard(page, server, show):
    guessed = {"echogenicity": "hypoechoic"}, None, [view(3)]
    sources = {"echogenicity": Evidence("model", "hypoechoic")}
    first = ListedLesion(1, None, None, (16, 11), *guessed, sources)
    case_id = show(lesion_list=[first, ListedLesion(2, None, None, (9, 7), views=[view(17)])])
    keys = ["Alt+l", "1", "1", "Enter", "2", "4", "5"]
    keys += ["2", "2", "3", "1", "1", "1", "Alt+Enter", "Control+Enter"]
    assert len(keys) <= 25
    sign_by_keys(page, keys)
    signed = server.archive.case(case_id)
    scored = [(x["side"], x["category"]) for x in signed["versions"][0]["exam_list"]["lesion_list"]]
    assert scored == [("right", "TR5"), ("left", "TR2")]
    assert "TR5" in signed["report"] and "aspiration" in signed["report"]


def test_candidates_are_answered_and_typing_stays(page, server, show):
    case_id = show(candidates=[ListedLesion(n, views=[view(n)]) for n in (1, 2)])
    text = page.locator("#text")
    expect(page.locator(".box.candidate polygon")).to_have_count(1)
    text.fill("Mine. " + text.input_value().replace("_Lesion_", "No nodule is seen"))
    button(page, "The rest is normal").click()
    says(page, "^Mine. (?!.*_Choice_).*_Lesion_")
    button(page, "Reject").last.click()
    button(page, "Accept").click()
    chip(page, "Side", "Left").click()
    page.get_by_label("Size", exact=True).fill("1,2 x 0.8 cm")
    chip(page, "Composition", "Cystic").click()
    says(page, "^Mine. (?!.*_[A-Z]).*left.*TR1")
    expect(page.locator(".lesion.selected")).to_contain_text("Left · 12 × 8 mm · TR1")

    right = text.input_value()
    text.fill(right.replace("left", "right"))
    button(page, "Sign").click()
    expect(page.get_by_role("alert")).to_contain_text("list of lesions disagree")
    text.fill(right)
    chip(page, "Scale", "C-TIRADS").click()
    page.get_by_label("Report in").select_option("zh")
    says(page, "^Mine. .*左.*C-TIRADS")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    says(page, "^Mine. .*左")
    sign_by_keys(page, ["Control+Enter"])
    assert server.archive.case(case_id)["exam_list"]["scale"] == "c_tirads"


def test_lesions_are_split_merged_moved_drawn_and_rejected(page, server, show):
    views = [view(17, size_mm=(12, 8)), view(3, estimate_mm=(11, 9))]
    case_id = show(lesion_list=[ListedLesion(1, "left", None, (12, 8), views=views)])
    expect(page.locator("#frame-number")).to_have_text("Frame 18 of 30")

    def drag(start, *path):
        picture = page.locator("#stage img").bounding_box()
        for x, y in (start, *path):
            scale = picture["width"] / 128
            page.mouse.move(picture["x"] + x * scale, picture["y"] + y * scale)
            if (x, y) == start:
                page.mouse.down()
        page.mouse.up()

    button(page, "Split").last.click()
    page.get_by_role("button", name="Lesion 2").click()
    page.keyboard.press("Alt+u")
    expect(page.get_by_label("Size", exact=True)).to_have_value("11 × 9")
    expect(page.locator("#frame-number")).to_have_text("Frame 4 of 30")
    page.get_by_role("button", name="Lesion 1").click()
    button(page, "Merge with 2").click()
    expect(page.locator(".lesion")).to_have_count(1)

    drag((48, 36), (58, 41))
    page.keyboard.press("ArrowLeft")
    page.locator("#frame").fill("29")
    expect(page.locator("#stage img")).to_have_attribute("src", re.compile("frame=29"))
    for path in ([(40, 20), (40, 50), (12, 48)], [(36, 46)]):
        button(page, "Outline").click()
        drag((10, 20), *path)
    says(page, "(_Side_.*){2}")
    page.keyboard.press("Delete")
    expect(page.locator(".lesion.rejected")).to_contain_text("Lesion 3")
    page.keyboard.press("Control+s")
    expect(page.locator("#state")).to_contain_text("Saved")
    moved, traced = server.archive.case(case_id)["exam_list"]["lesion_list"]
    button(page, "Add a lesion").click()
    expect(page.locator(".lesion.selected")).to_contain_text("Lesion 4")
    assert [one["box"] for one in moved["views"]] == [[41, 29, 73, 53], [32, 24, 64, 48]]
    assert moved["views"][0]["outline"][0] == [41, 41]
    assert traced["views"][0]["outline"] == [[10, 20], [40, 20], [40, 50], [12, 48]]


def test_a_click_outlines_a_missed_mass_and_the_diagram_places_it(page, server, show):
    scan = draw_scan(
        "mammary", SimulatedLesion("cyst", "left", 0.26, 0.2), np.random.default_rng(0)
    )
    scan.image.save(file := server.archive.folder.with_name("missed.png"))
    case_id = show([file], organ="mammary")
    left, top, right, bottom = scan.box
    scale = page.locator("#stage img").bounding_box()["width"] / scan.image.width
    middle = {"x": scale * (left + right) / 2, "y": scale * (top + bottom) / 2}
    page.locator("#stage img").click(position=middle, modifiers=["Shift"])
    expect(page.locator("#boxes polygon")).to_have_count(1)
    says(page, "_Features_")

    face = page.locator("#lesions .diagram > circle").nth(2)
    radius = face.bounding_box()["width"] / 2
    face.click(position={"x": 1.6 * radius, "y": 0.65 * radius})
    for key, category in (("5", "5"), ("b", "4B")):
        page.get_by_role("group", name="BI-RADS").press(key)
        says(page, f"left breast.*BI-RADS [a-z ]*{category}")
    says(page, "2 o'clock|2:00")
    page.keyboard.press("Control+s")
    expect(page.locator("#state")).to_contain_text("Saved")
    [box] = [one["box"] for one in server.archive.case(case_id)["boxes"]]
    assert box[0] < (left + right) / 2 < box[2] and box[1] < (top + bottom) / 2 < box[3]
    page.emulate_media(media="print")
    for printed in (".diagram .pin", ".key-image polygon"):
        expect(page.locator(f"#sheet {printed}")).to_be_visible()


def test_a_lesion_is_compared_with_like_ones_and_back(page, show):
    show(lesion_list=[ListedLesion(1, "left", None, (12, 8), views=[view(3)])])
    button(page, "Like lesions").click()
    expect(page.locator("#past-title")).to_have_text("Lesions like number 1")
    expect(page.locator("#past img[src*='box=']")).to_have_count(5)
    button(page, "Back to similar cases").click()
    expect(page.locator("#past-title")).to_have_text("Similar cases")
    expect(page.locator("#past .past")).to_have_count(5)
    expect(page.locator("#past img[src*='box=']")).to_have_count(0)
