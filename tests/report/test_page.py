import os
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from discoverlab.report.publish import write_report
from tests.report.toy import HOSTILE, SECRET, finished_run, plan_run

MARKUP = HOSTILE.partition("<!--")[0]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        try:
            found = shutil.which("chromium") or shutil.which("google-chrome")
            chromium = playwright.chromium.launch(
                executable_path=found, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
            )
        except Error:
            reason = "there is no Chromium; install it, or run `playwright install chromium`"
            (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(reason)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test on a console error, a network request or an injected script."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield page
    assert page.evaluate("window.hacked") is None
    assert page.locator("img").count() == 0
    assert faults == []
    page.close()


def open_report(page, run, **options):
    page.goto(write_report([run], run.path / "report.html", **options)[0].as_uri())


def open_trial(page, column):
    page.locator(".heat tbody tr").last.locator("a").nth(column).click()
    rows = page.locator("[data-key=trials] tbody tr")
    expect(rows).to_have_count(2)
    rows.first.locator("a").click()


def test_sort_toggle_and_open_a_transcript_full_of_markup(page, tmp_path):
    open_report(page, finished_run(tmp_path, HOSTILE, models=["weak", MARKUP]))

    models = page.locator("[data-key=board] tbody td:first-child")
    expect(models).to_have_text(["weak", MARKUP])
    for order in ([MARKUP, "weak"], ["weak", MARKUP]):
        page.locator("[data-key=board]").get_by_role("button", name="Passed").click()
        expect(models).to_have_text(order)

    curves = page.locator("[data-key=curves] .scatterlayer .trace")
    expect(curves).to_have_count(2)
    expect(page.locator(".legendtext").last).to_contain_text("</script><script>")
    page.locator(".legendtoggle").first.click()
    expect(curves).to_have_count(1)

    page.locator(".heat a").first.hover()
    expect(page.locator("#tip")).to_contain_text(MARKUP)
    open_trial(page, 1)
    expect(page.locator("article h2").first).to_contain_text("two · seed 0")
    for place in (".speech.agent pre", "[data-key=answer]", "[data-key=judge]"):
        expect(page.locator(place)).to_contain_text(MARKUP)


@pytest.mark.parametrize("inline", [True, False])
def test_a_private_transcript_is_there_only_when_asked_for(page, tmp_path, monkeypatch, inline):
    if not inline:
        monkeypatch.setattr("discoverlab.report.page.writer.INLINE_BYTES", 0)
    run = finished_run(tmp_path)
    open_report(page, run, include_private=True)
    open_trial(page, 2)
    expect(page.locator(".speech.agent")).to_contain_text(SECRET)
    assert len(list(tmp_path.glob("report_files/*"))) == (0 if inline else 12)

    monkeypatch.undo()
    open_report(page, run)
    open_trial(page, 2)
    expect(page.locator("article .warning")).to_contain_text("private")
    assert SECRET not in page.content()
    assert not (tmp_path / "report_files").exists()


def test_every_tab_of_an_unfinished_run_fits_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(page, plan_run(tmp_path, models=["a-model-with-a-very-long-name" * 3]))
    expect(page.locator(".warning")).to_contain_text("6 of 6 trials are unfinished")
    for tab in ("Results", "Tasks", "Trials"):
        page.locator("nav").get_by_text(tab).click()
        expect(page.locator("nav [aria-current]")).to_have_text(tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("tbody a").first.click()
    expect(page.locator("article .warning")).to_have_text("This trial has not started.")
