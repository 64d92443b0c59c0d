"""Real Chromium, signed in to a machine's viewer."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# Each new window would load two pages for its address bar, which costs more than most tests do. This list takes the
# place of Playwright's, so the rest are those of its own that bear on these tests.
FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,"
    "PaintHolding,HttpsUpgrades,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,LensOverlay"
)
ARGUMENTS = ["--disable-gpu", "--disable-quic", f"--disable-features={FEATURES_OFF}"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=ARGUMENTS)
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
