"""The viewer's tests share one browser and one team server. Each test has users and a project of its own."""

import os
import re
from itertools import count
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import CHROMIUM, chromium, settled
from tests.helpers.machine import Machine, Rest

NUMBERS = count(1)
expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def owner(tmp_path_factory):
    server = Machine(tmp_path_factory.mktemp("team"))
    yield server.rest()
    server.close()


@pytest.fixture
def user(owner):
    def add(role="member", **fields):
        added = owner.post("/v1/users", name=f"{role}{next(NUMBERS)}", role=role, **fields)
        rest = Rest(owner.url, added["token"])
        rest.name = added["name"]
        return rest

    return add


@pytest.fixture
def project(owner):
    owner.post("/v1/memories", project=(name := f"shop{next(NUMBERS)}"), text="Prices are integer cents.")
    return name


@pytest.fixture
def visit(browser):
    """Opens a browser of its own. At the end, none may have had an error, a dialog, or a request to another host."""
    contexts, faults = [], []

    def visit(rest, route="", *, signed_in=True, expecting="status of 40[0149]"):
        def note(message):
            if message.type == "error" and not re.search(expecting, message.text):
                faults.append(message.text)

        contexts.append(context := browser.new_context())
        # As on a page that came over plain HTTP from another host.
        context.add_init_script("delete Crypto.prototype.randomUUID; delete Navigator.prototype.clipboard")
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: urlsplit(request.url).hostname == "127.0.0.1" or faults.append(request.url))
        if signed_in:
            key = context.request.post(f"{rest.url}/sign-in", data={"token": rest.token}).json()["key"]
            page.goto(f"{rest.url}/ui/icon.svg")
            page.evaluate("key => localStorage.setItem('viewer-key', key)", key)
        page.goto(f"{rest.url}/#/{route}")
        settled(page)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
