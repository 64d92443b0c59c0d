"""Real Chromium, signed in to a machine's viewer."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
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


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(within, *names):
    for name in names:
        within.get_by_role("button", name=name, exact=True).click()


def submit(within, name, /, **fields):
    form = within.get_by_role("form", name=name, exact=True)
    for field, value in fields.items():
        control = form.locator(f"[name={field}]")
        control.select_option(value) if control.evaluate("each => each.tagName") == "SELECT" else control.fill(value)
    form.locator("button.primary").click()


def menu(page):
    return page.get_by_role("navigation", name="Views")


def check_accessible(page):
    """In light on a desk, and in dark on a phone."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    for scheme, width, rules in (("dark", 360, {"runOnly": ["color-contrast"]}), ("light", 1280, {})):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate(
            "async (rules) => (await axe.run(rules)).violations", {**rules, "resultTypes": ["violations"]}
        )

        assert [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] != "minor"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("main img").count() == 0
