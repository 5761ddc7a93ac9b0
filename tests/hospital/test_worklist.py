import re

from playwright.sync_api import expect

from tests.department import NODULE, PASSWORD, Department, log_in, report_one_cyst, study
from tests.served_room import button, opened_page


def test_two_browsers_late_images_and_an_expired_session(drafter, browser, tmp_path, request):
    department = Department(tmp_path, drafter)
    request.addfinalizer(department.stop)
    for name, role in (("one", "signer"), ("two", "drafter")):
        department.archive.accounts.add("test", name, f"Reader {name}", [role], PASSWORD)
    first, late, later, _ = study(NODULE, stills=3)
    case = department.receive([first])
    with opened_page(browser, department) as page, opened_page(browser, department) as other:
        log_in(page, "one")
        page.get_by_role("link", name="Made, Up").click()
        text = page.locator("#text")
        expect(text).to_have_value(re.compile("nodule|_Lesion_"))
        text.fill("Mine. " + text.input_value())
        log_in(other, "two")
        other.get_by_role("row", name="Reader one").click()
        expect(other.locator("#others")).to_have_text("Also open by Reader one")
        expect(button(other, "Sign")).to_be_hidden()
        button(other, "Log out").click()
        expect(other.locator("#account-form")).to_be_visible()

        department.receive([late])
        with department.archive.database.transaction() as db:
            db.execute("UPDATE sessions SET active = active - 3600")
        page.evaluate("window.dispatchEvent(new Event('focus'))")
        expect(page.locator("#banner")).to_be_hidden()
        page.get_by_label("Account", exact=True).fill("one")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.locator("#thumbs button")).to_have_count(2)
        expect(text).to_have_value(re.compile("^Mine. "))
        expect(page.locator("#thumbs .boxed")).to_have_count(2)
        report_one_cyst(page)
        button(page, "Sign").click()
        expect(page.get_by_role("dialog")).to_contain_text("arrived after reporting began: 1")
        button(page, "It is right, sign").click()
        expect(page.locator("#worklist")).to_contain_text("Nothing to report")

        department.receive([later])
        page.get_by_role("row", name="Late files: 1").click()
        button(page, "The report stands").click()
        expect(page.locator("#notices")).to_be_empty()
    signed = department.get(f"cases/{case['id']}")
    assert (signed["account"], signed["signer"]) == ("one", "Reader one")
    assert signed["report"].startswith("Mine. ") and signed["boxes"]


def test_the_next_exam_is_prepared_while_this_one_is_read(drafter, browser, tmp_path, request):
    department = Department(tmp_path, drafter)
    request.addfinalizer(department.stop)
    department.archive.accounts.add("test", "one", "Reader one", ["signer"], PASSWORD)
    first, second = (department.receive(study()) for _ in range(2))
    with opened_page(browser, department) as page:
        log_in(page, "one")
        expect(page.locator("#worklist")).to_be_visible()
        with page.expect_response("**/prepare") as prepared:
            page.goto(f"{department.url}#case/{first['id']}")
        assert prepared.value.status == 204 and second["id"] in prepared.value.url
