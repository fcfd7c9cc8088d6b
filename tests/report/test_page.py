import pytest
from playwright.sync_api import expect

from discoverlab.report.publish import write_report
from tests.report.toy import HOSTILE, MARKUP, SECRET, Toy, finished_run, plan_run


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


def test_two_pages_in_one_folder_keep_their_own_transcripts(page, tmp_path, monkeypatch):
    monkeypatch.setattr("discoverlab.report.page.writer.INLINE_BYTES", 0)
    for name in ("first #1", "second"):
        write_report([finished_run(tmp_path / name, name, models=[name])], tmp_path / f"{name}.html")
    page.goto((tmp_path / "first #1.html").as_uri())
    open_trial(page, 0)
    expect(page.locator(".speech.agent pre")).to_have_text("first #1")


def test_a_view_that_fails_costs_neither_the_page_nor_the_transcript(page, tmp_path, monkeypatch):
    monkeypatch.setattr(Toy, "trial_views", lambda *_: 1 / 0)
    open_report(page, finished_run(tmp_path))
    open_trial(page, 0)
    expect(page.locator("[data-key=undrawn]")).to_contain_text("ZeroDivisionError")
    expect(page.locator(".speech.agent pre")).to_have_text("an answer")


def test_a_long_table_is_searched_beyond_its_first_page(page, tmp_path):
    open_report(page, plan_run(tmp_path, seeds=range(20)))
    page.locator("nav").get_by_text("Trials").click()
    expect(page.locator("tbody tr")).to_have_count(100)
    page.get_by_role("searchbox").fill("19 Strong")
    expect(page.locator("tbody td:first-child")).to_have_text(["one", "two", "secret"])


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
