"""The page, in Chromium, against the real application."""

import io
import re
import shutil
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pypdf
from PIL import Image
from playwright.sync_api import expect

import curdnet_cli
from curdnet_cli.archive.audit import Action
from curdnet_cli.archive.outcomes import Outcome
from curdnet_cli.archive.records import Edit, Received
from curdnet_cli.text.features import features_of
from curdnet_cli.text.sentences import PLACEHOLDER
from tests.dicom_files import write_dicom
from tests.served_room import button, keep_lesions, stored_case, write_loop

PACKAGE = Path(curdnet_cli.__file__).parent


def saved_cases(server):
    return server.archive.find("", None, 100, 0)["results"]


def upload(page, files):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose images").click()
    chooser.value.set_files(files)
    expect(page.locator("#text")).to_be_focused()


def list_one_lesion(page):
    """In place of whatever the model found, so that a report can be typed by hand."""
    keep_lesions(page, 0)
    # Until the text has followed, a rejected lesion's blank would pass for the new one's.
    expect(page.locator("#text")).not_to_have_value(re.compile("_Features_"))
    button(page, "Add a lesion").click()
    expect(page.locator("#text")).to_have_value(re.compile("_Features_"))


def test_draft_edit_sign_restart_and_find_again(page, server, drafter, scans):
    upload(page, scans[0])
    text, state = page.locator("#text"), page.locator("#state")
    expect(text).to_have_value(drafter.draft(drafter.examine(scans[0])).report)
    expect(state).to_contain_text("Not signed")
    page.get_by_label("Exam ID", exact=True).fill("US-42")
    list_one_lesion(page)
    text.fill("A cyst of _2DS_ lies _SCM_ deep. 左肾囊肿。")

    page.get_by_label("Your name").fill("Signer")
    button(page, "Sign").click()
    expect(page.locator("#hint")).to_contain_text("before signing")
    page.keyboard.type("4 x 3 mm")
    page.keyboard.press("Tab")
    page.keyboard.type("2 cm")
    report = "A cyst of 4 x 3 mm lies 2 cm deep. 左肾囊肿。"
    expect(text).to_have_value(report)

    server.stop()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(text).to_have_value(report)
    server.start()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(text).to_have_value(report)
    button(page, "Sign").click()
    expect(state).to_contain_text("SignedSigner")
    expect(text).not_to_be_editable()
    button(page, "Copy text").click()
    expect(page.locator("#toast")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == report

    server.stop()
    server.start()
    page.goto(server.url)
    page.get_by_role("link", name="Archive").click()
    page.locator("#archive-search").fill("囊肿")
    expect(page.locator("mark.hit")).to_have_text("囊肿")
    page.get_by_role("link", name="US-42").click()
    expect(text).to_have_value(report)
    expect(state).to_contain_text("SignedSigner")
    expect(page.locator("#stage img")).not_to_have_js_property("naturalWidth", 0)
    page.emulate_media(media="print")
    expect(page.locator("#sheet")).to_be_visible()
    expect(page.locator("#sheet")).to_contain_text(f"{report}Signed by Signer")
    page.emulate_media(media="screen")

    # The signed case is now the nearest past case, and lends a sentence without its measurements.
    button(page, "Next exam").click()
    upload(page, scans[0])
    list_one_lesion(page)
    past = page.locator(".past").first
    expect(past).to_contain_text("US-42")
    text.fill("A cyst of 9 x 9 mm lies _SCM_ deep.")
    expect(past.locator("mark.differs")).to_have_text(["左肾囊肿。"])
    expect(page.locator("#notices")).to_contain_text("already has a signed report: US-42")
    text.fill("No stones")
    past.locator(".sentence").first.dblclick()
    expect(text).to_have_value("No stones. A cyst of _2DS_ lies _SCM_ deep.")

    text.fill("A cyst of _2DS lies deep.")
    button(page, "Sign").click()
    expect(page.locator("#hint")).to_contain_text("before signing")
    page.keyboard.type("4 x 3 mm")
    button(page, "Sign").click()
    expect(page.get_by_role("dialog")).to_contain_text("another patient's report (US-42): 4 x 3 mm")
    button(page, "It is right, sign").click()
    expect(state).to_contain_text("SignedSigner")


def test_two_editors_get_a_conflict_and_markup_stays_text(page, server, scans):
    markup = "<i class=made>Mine</i>"
    upload(page, {"name": "<i class=made>.png", "mimeType": "", "buffer": scans[1][0].read_bytes()})
    page.get_by_label("Exam ID", exact=True).fill(markup)
    page.keyboard.press("Control+s")
    expect(page.locator("#state")).to_contain_text("Saved")
    page.locator("#text").fill(markup)
    other = page.context.new_page()
    other.goto(page.url)
    other.locator("#text").fill("Theirs.")
    other.get_by_label("Exam ID", exact=True).fill(f"{markup} corrected")
    other.keyboard.press("Control+s")
    expect(other.locator("#toast")).to_contain_text("Saved")
    other.close()

    button(page, "Save draft").click()
    expect(page.get_by_role("dialog")).to_contain_text("Theirs.")
    expect(page.get_by_role("dialog").locator("ins").first).to_have_text(f"{markup} corrected")
    button(page, "Save mine after theirs").click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    expect(page.get_by_label("Exam ID", exact=True)).to_have_value(f"{markup} corrected")
    button(page, "History").click()
    expect(page.locator(".version").first).to_contain_text(f"Theirs.{markup}")
    expect(page.locator("#image-name")).to_contain_text("<i class=made>.png")
    assert page.locator(".made").count() == 0
    page.keyboard.press("Escape")

    button(page, "Delete").click()
    page.get_by_role("dialog").get_by_label("Your name").fill(markup)
    page.get_by_label("Reason").fill("Duplicate")
    [saved] = saved_cases(server)
    server.room.save(saved["id"], 3, Edit(markup, "liver", "Saved meanwhile.", "Other"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Saved meanwhile.")
    assert saved_cases(server)
    button(page, "Delete this version too").click()
    button(page, "中文").click()
    button(page, "删除记录").click()
    expect(page.get_by_role("cell", name=markup)).to_have_count(2)


def test_pasted_and_dropped_images_join_an_exam_only_when_asked(page, scans):
    send = """([kind, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], `${kind}.png`));
        document.body.dispatchEvent(kind === "paste"
            ? new ClipboardEvent(kind, {clipboardData: data, bubbles: true})
            : new DragEvent(kind, {dataTransfer: data, bubbles: true}));
    }"""
    page.evaluate(send, ["drop", list(b"No picture.")])
    expect(page.get_by_role("alert")).to_contain_text("drop.png is not a PNG")
    page.evaluate(send, ["paste", list(scans[2][0].read_bytes())])
    page.locator("#text").fill("My own words.")
    page.evaluate(send, ["drop", list(scans[2][-1].read_bytes())])
    button(page, "Add to this exam").click()
    expect(page.locator("#thumbs button")).to_have_count(2)
    page.locator("#thumbs button").first.click()
    expect(page.locator("#image-name")).to_have_text("1 of 2 · paste.png")
    expect(page.locator("#text")).to_have_value(re.compile("My own words."))
    page.locator("#stage").press("+")
    expect(page.locator("#zoom-fit")).to_have_text("125%")
    button(page, "Remove this one").click()
    expect(page.locator("#image-name")).to_have_text("1 of 1 · drop.png")


def test_a_corrected_organ_and_the_way_back_outlast_a_reload(page, server, scans, tmp_path):
    files = [shutil.copy(scans[0][0], tmp_path / "IM10"), write_loop(tmp_path / "IM2", 3)]
    upload(page, files)
    titles = "(thumbs) => thumbs.map((thumb) => thumb.title)"
    expect(page.locator("#thumbs button")).to_have_count(2)
    assert page.locator("#thumbs button").evaluate_all(titles) == ["IM2", "IM10"]
    organ = page.get_by_label("Organ")
    corrected = "liver" if organ.input_value() != "liver" else "thyroid"
    organ.select_option(corrected)
    expect(page.locator("#text")).to_be_focused()
    page.get_by_role("link", name="Archive").click()
    page.reload()
    page.get_by_role("link", name="Exam", exact=True).click()

    page.locator("#thumbs button").first.click()
    button(page, "Remove this loop").click()
    expect(page.locator("#image-name")).to_have_text("1 of 1 · IM10")
    expect(organ).to_have_value(corrected)
    button(page, "Undo").click()
    expect(page.locator("#thumbs button")).to_have_count(2)

    # Someone who only has the link cannot erase the upload.
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("#thumbs button")).to_have_count(2)
    button(other, "New exam").click()
    expect(other.locator("#start")).to_be_visible()
    other.close()

    page.route("**/api/cases", lambda route: route.abort(), times=1)
    page.locator("#text").fill("My own words.")
    with page.expect_file_chooser() as chooser:
        button(page, "Add images").click()
    chooser.value.set_files(scans[1][0])
    button(page, "Try again").click()
    expect(page.locator("#thumbs button")).to_have_count(3)
    button(page, "Save draft").click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    with page.expect_file_chooser() as chooser:
        button(page, "Add images").click()
    chooser.value.set_files(scans[2][0])
    expect(page.locator("#thumbs button")).to_have_count(4)
    [saved] = saved_cases(server)
    assert "My own words." in saved["report"] and saved["organ"] == corrected


def test_history_and_language_change_the_text_and_keep_edits(page, scans):
    upload(page, scans[0])
    text = page.locator("#text")
    page.get_by_label("Clinical history").fill("A lump for a month.")
    page.keyboard.press("Enter")
    expect(text).to_have_value(re.compile("A lump for a month"))
    text.fill(f"{text.input_value()} Mine.")
    page.get_by_label("Report in").select_option("zh")
    expect(text).to_have_value(re.compile("A lump for a month.*[一-鿿].*Mine", re.DOTALL))

    button(page, "中文").click()
    with page.expect_file_chooser() as chooser:
        button(page, "添加图像").click()
    broken = {"name": "broken.png", "mimeType": "", "buffer": b"No picture."}
    chooser.value.set_files(broken)
    expect(page.locator("#notices")).to_contain_text("相关文件：broken.png")
    button(page, "新建检查").click()
    button(page.get_by_role("dialog"), "放弃").click()
    with page.expect_file_chooser() as chooser:
        page.locator("#pick").click()
    chooser.value.set_files(broken)
    expect(page.get_by_role("alert")).to_contain_text("相关文件：broken.png")
    expect(page.get_by_text("is not a PNG")).to_be_hidden()


def test_an_exam_of_another_body_part_has_an_empty_draft_and_its_reason(page, scans, tmp_path):
    scan = np.asarray(Image.open(scans[0][0]).convert("L"))
    upload(page, write_dicom(tmp_path / "IM1", [scan], BodyPartExamined="HEART"))
    notices = page.locator("#notices")
    expect(notices).to_contain_text(re.compile("There is no draft.*heart", re.IGNORECASE))
    expect(page.locator("#text")).to_have_value("")
    expect(page.get_by_label("Organ")).to_have_value("unspecified")
    button(page, "中文").click()
    expect(notices).to_contain_text(re.compile("未生成草稿.*其他部位"))


def show(page, server, files, draft=None, **facts):
    case_id = stored_case(server.archive, files, draft, **facts)
    page.goto(f"{server.url}#case/{case_id}")
    expect(page.locator("#stage img")).to_be_visible()
    page.get_by_label("Your name").fill("Signer")
    return case_id


def test_a_save_whose_answer_is_lost_is_found_out(page, server, scans):
    case_id = show(page, server, scans[0])
    text, state = page.locator("#text"), page.locator("#state")

    def lose_answers(route):
        route.fetch()
        route.abort()

    page.route(f"**/api/cases/{case_id}*", lose_answers)
    text.fill("First.")
    button(page, "Save draft").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute_all(behavior="wait")
    text.fill("Second.")
    button(page, "Save draft").click()
    expect(state).to_contain_text("Saved")

    page.route(f"**/api/cases/{case_id}*", lose_answers)
    button(page, "Sign").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(state).to_have_text("May be signed")
    button(page, "New exam").click()
    expect(page.get_by_role("dialog")).to_contain_text("may already be saved or signed")
    page.unroute_all(behavior="wait")
    page.keyboard.press("Escape")
    expect(state).to_contain_text("SignedSigner")
    versions = server.archive.case(case_id)["versions"]
    assert [(v["report"], v["signer"]) for v in versions] == [
        ("First.", None),
        ("Second.", None),
        ("Second.", "Signer"),
    ]

    # The open page follows what others do, and copies no superseded report.
    page.evaluate("navigator.clipboard.writeText('')")
    server.room.save(case_id, 3, Edit("E1", "liver", "Amended.", "Other"))
    button(page, "Copy text").click()
    expect(text).to_have_value("Amended.")
    assert page.evaluate("navigator.clipboard.readText()") in ("", "Amended.")
    server.archive.delete(case_id, 4, "Other", "Wrong patient")
    page.evaluate("window.dispatchEvent(new Event('focus'))")
    expect(page.locator("#start")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("no longer in the archive")


def test_every_printed_page_names_the_exam_and_says_draft(page, server, scans):
    show(page, server, scans[0], {"report": "A long line.\n" * 70}, exam_date="2026-03-14")
    pages = [one.extract_text() for one in pypdf.PdfReader(io.BytesIO(page.pdf())).pages]
    assert len(pages) > 2 and "".join(pages).count("A long line.") == 70
    for printed in pages:
        assert all(words in printed for words in ("E1", "14 Mar 2026", "NOT SIGNED"))


def test_every_text_and_refusal_exists_in_both_languages(page):
    def source(*patterns):
        return "".join(p.read_text("utf-8") for name in patterns for p in PACKAGE.glob(name))

    words = page.evaluate("import('./words.js').then((module) => module.WORDS)")
    keys = r'(?:\bt\(|data-(?:text|label|placeholder)=)"([\w.]+)"'
    used = set(re.findall(keys, source("web/static/*")))
    used |= {f"_{name}_" for name in re.findall(r"[A-Za-z\d]+", PLACEHOLDER.pattern)}
    for organ in ("mammary", "thyroid", "liver"):
        for name, values in features_of(organ).descriptors.items():
            used |= {f"feature.{name}", *(f"value.{value}" for value in values)}
        used |= {f"measured.{name}" for name in features_of(organ).measurements}
    statuses = get_args(get_type_hints(Received)["status"])
    for prefix, names in (("status", statuses), ("action", get_args(Action))):
        used |= {f"{prefix}.{name}" for name in names}
    used |= {f"outcome.{name}" for name in get_args(Outcome)}
    for prefix, kinds, files in (
        ("error", "Refusal|MixedExamError", ("*/*.py",)),
        ("warning", "Notice", ("drafting/*.py", "model/*.py", "imaging/**/*.py")),
        ("signing", "SigningWarning", ("room/*.py",)),
    ):
        codes = re.findall(rf'\b(?:{kinds})\(\s*"(\w+)"', source(*files))
        assert codes
        used |= {f"{prefix}.{code}" for code in codes}
    assert len(used) > 150 and used - words.keys() == set()
    for english, chinese in words.values():
        assert chinese
        assert sorted(re.findall(r"{\w+}", english or "")) == sorted(re.findall(r"{\w+}", chinese))
