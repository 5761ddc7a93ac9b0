"""The page, in Chromium, against `curdnet serve`."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import curdnet_cli.web
from curdnet_cli.text.sentences import PLACEHOLDER

STATIC = Path(curdnet_cli.web.__file__).with_name("static")
TOKEN = "a-token-for-these-tests"

expect.set_options(timeout=30_000)


class Room:
    def __init__(self, start_server, *options):
        self.start = lambda port: start_server(*options, port=port, token=TOKEN)
        self.server, self.url = self.start(0)

    def kill(self):
        self.server.kill()
        self.server.wait()

    def restart(self):
        self.server, _ = self.start(urlsplit(self.url).port)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def room(browser, start_server, trained_run, tmp_path_factory):
    return Room(start_server, "--run", trained_run, "--archive", tmp_path_factory.mktemp("archive"))


@pytest.fixture
def page(browser, room):
    context = browser.new_context(
        locale="en-GB",
        viewport={"width": 1440, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
    )
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda r: r.url.startswith(room.url) or faults.append(r.url))
    page = context.new_page()
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.goto(room.url)
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#start")).to_be_visible()
    yield page
    context.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def upload(page, files):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose images").click()
    chooser.value.set_files(files)
    expect(page.locator("#text")).to_be_focused()


def test_draft_edit_sign_restart_and_find_again(page, room, drafter, scans):
    upload(page, scans[0])
    text, state = page.locator("#text"), page.locator("#state")
    expect(text).to_have_value(drafter.draft(drafter.examine(scans[0])).report)
    expect(state).to_contain_text("Not signed")
    page.get_by_label("Exam ID", exact=True).fill("US-42")
    text.fill("A cyst of _2DS_ lies _SCM_ deep. 左肾囊肿。")

    page.get_by_label("Your name").fill("Signer")
    button(page, "Sign").click()
    expect(page.locator("#hint")).to_contain_text("before signing")
    page.keyboard.type("4 x 3 mm")
    page.keyboard.press("Tab")
    page.keyboard.type("2 cm")
    report = "A cyst of 4 x 3 mm lies 2 cm deep. 左肾囊肿。"
    expect(text).to_have_value(report)

    room.kill()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(text).to_have_value(report)
    room.restart()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(text).to_have_value(report)
    button(page, "Sign").click()
    expect(state).to_contain_text("SignedSigner")
    expect(text).not_to_be_editable()
    button(page, "Copy text").click()
    expect(page.locator("#toast")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == report

    room.kill()
    room.restart()
    page.goto(room.url)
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
    past = page.locator(".past").first
    expect(past).to_contain_text("US-42")
    text.fill("A cyst of 9 x 9 mm lies _SCM_ deep.")
    expect(past.locator("mark.differs")).to_have_text(["左肾囊肿。"])
    text.fill("No stones.")
    past.locator(".sentence").first.click()
    expect(text).to_have_value("No stones. A cyst of _2DS_ lies _SCM_ deep.")


def test_two_editors_get_a_conflict_and_markup_stays_text(page, scans):
    markup = "<i class=made>Mine</i>"
    upload(page, {"name": "<i class=made>.png", "mimeType": "", "buffer": scans[1][0].read_bytes()})
    page.get_by_label("Exam ID", exact=True).fill(markup)
    page.keyboard.press("Control+s")
    expect(page.locator("#state")).to_contain_text("Saved")
    other = page.context.new_page()
    other.goto(page.url)
    other.locator("#text").fill("Theirs.")
    other.keyboard.press("Control+s")
    expect(other.locator("#toast")).to_contain_text("Saved")
    other.close()

    page.locator("#text").fill(markup)
    button(page, "Save draft").click()
    expect(page.get_by_role("dialog")).to_contain_text("Theirs.")
    button(page, "Save mine after theirs").click()
    expect(page.locator("#state")).to_contain_text("Saved")
    button(page, "History").click()
    expect(page.locator(".version").first).to_contain_text(f"Theirs.{markup}")
    expect(page.locator("#image-name")).to_contain_text("<i class=made>.png")
    assert page.locator(".made").count() == 0
    page.keyboard.press("Escape")

    button(page, "Delete").click()
    page.get_by_role("dialog").get_by_label("Your name").fill(markup)
    page.get_by_label("Reason").fill("Duplicate")
    page.keyboard.press("Enter")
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
    expect(page.locator("#image-name")).to_have_text("1 of 2 · paste.png")
    expect(page.locator("#text")).to_have_value("My own words.")
    page.locator("#stage").press("+")
    expect(page.locator("#zoom-fit")).to_have_text("125%")
    button(page, "Remove this one").click()
    expect(page.locator("#image-name")).to_have_text("1 of 1 · drop.png")


def test_every_text_exists_in_both_languages(page):
    words = page.evaluate("import('./words.js').then((module) => module.WORDS)")
    source = "".join(path.read_text("utf-8") for path in STATIC.iterdir())
    used = re.findall(r'(?:\bt\(|data-(?:text|label|placeholder)=)"([\w.]+)"', source)
    placeholders = [f"_{name}_" for name in re.findall(r"[A-Za-z\d]+", PLACEHOLDER.pattern)]
    assert len(used) > 80 and {*used, *placeholders} <= words.keys()
    for english, chinese in words.values():
        assert chinese
        assert sorted(re.findall(r"{\w+}", english or "")) == sorted(re.findall(r"{\w+}", chinese))
