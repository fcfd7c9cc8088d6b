import os
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        try:
            found = shutil.which("chromium") or shutil.which("google-chrome")
            chromium = playwright.chromium.launch(
                executable_path=found, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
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

    def own():
        """A served page may ask its own server, and one from disk nobody."""
        return ("file:", page.url.partition("#")[0] if page.url != "about:blank" else "http://127.0.0.1:")

    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(own()) or faults.append(request.url))
    yield page
    assert page.evaluate("window.hacked") is None
    assert page.locator("img").count() == 0
    assert faults == []
    page.close()
