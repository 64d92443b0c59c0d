"""Real Chromium, signed in to a machine's viewer."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def go(page, route):
    """Returns once the view has all that it asked for."""
    page.evaluate("route => { location.hash = route }", f"#/{route}")
    settled(page)


def settled(page):
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.locator("h1").wait_for()
    page.locator("[aria-busy=true]").first.wait_for(state="detached")
