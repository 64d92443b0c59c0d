"""The viewer in real Chromium, on a real server."""

import json
import re
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.helpers import sample_project
from tests.helpers.browser import go, press, region, settled
from tests.helpers.inside import Inside
from tests.helpers.machine import free_port
from tests.helpers.proposals import WORDS, propose

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def saved(machine):
    machine.env["AFTERWORD_PORT"] = str(free_port())  # The same after a restart.
    return sample_project.fill(machine)


@pytest.fixture
def visit(browser, machine):
    """Opens a tab. At the end, none may have had an error, a dialog, or a request to another host."""
    context, faults = browser.new_context(), []

    def visit(*, expecting="$^"):
        page = context.new_page()
        page.on(
            "console",
            lambda message: (
                message.type == "error" and not re.search(expecting, message.text) and faults.append(message.text)
            ),
        )
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: urlsplit(request.url).hostname == "127.0.0.1" or faults.append(request.url))
        page.goto(machine.run("ui", "--no-open").stdout.splitlines()[-1])
        settled(page)
        return page

    yield visit
    context.close()
    assert faults == []


def test_every_view_is_accessible_in_light_and_in_dark_on_a_phone(saved, visit):
    page = visit()
    routes = [
        "",
        "search?q=refund",
        "memories",
        f"memories/{saved['new'].id}",
        "sessions",
        "sessions/second",
        "live",
        "graph",
        "charts",
    ]
    for scheme, width in (("light", 1280), ("dark", 360)):
        page.get_by_label("Theme").select_option(scheme)
        page.set_viewport_size({"width": width, "height": 800})
        for route in routes:
            go(page, f"shop/{route}")
            found = Axe().run(page).response["violations"]

            assert [
                (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
            ] == [], route
            assert page.evaluate("document.documentElement.scrollWidth") <= width, route
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 22, 24)")


def test_home_shows_the_very_brief_that_the_next_agent_gets(machine, saved, visit):
    page = visit()

    expect(region(page, "Open work")).to_contain_text("Partial refunds are off by a cent")
    expect(region(page, "Pinned")).to_contain_text("integer cents")
    expect(region(page, "Lessons")).to_contain_text("pnpm install worked instead")
    expect(region(page, "Waits for review")).to_contain_text(re.compile("contradicts it.*refunds.py has changed"))
    shown = region(page, "The next agent's brief").locator("pre").text_content()
    told = json.loads(machine.hook("SessionStart", "next", source="startup"))["hookSpecificOutput"]["additionalContext"]
    assert re.sub(r"\d+ minutes", "", shown) == re.sub(r"\d+ minutes", "", told)
    expect(region(page, "The next agent's brief")).to_contain_text(f"{-(-len(told.encode()) // 4)} tokens")


def test_search_by_keyboard_with_filters_highlights_and_reasons(saved, visit):
    page = visit()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("paying sellers")

    expect(page.locator("mark").first).to_have_text("Sellers")
    page.get_by_text("score").first.click()
    expect(page.get_by_role("row", name="its words match").first).to_be_visible()
    page.get_by_label("Type").select_option("lesson")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Type")).to_have_value("lesson")
    page.get_by_label("Type").select_option("architecture")
    expect(page.get_by_role("status")).to_contain_text("1 result")
    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Architecture")


def test_a_memory_is_read_edited_pinned_archived_and_restored(machine, saved, visit):
    page = visit()
    go(page, f"shop/memories/{saved['page'].id}")
    expect(region(page, "Text").locator("strong")).to_have_text("weekly")
    region(page, "Text").get_by_role("link", name="Prices are integer").click()
    expect(region(page, "Links")).to_contain_text("linked from")

    press(page, "Edit")
    page.get_by_role("textbox").fill("Prices are integer pence, never floats.")
    page.keyboard.press("Control+Enter")
    expect(region(page, "History").locator("del")).to_have_text("cents")
    expect(region(page, "History").locator("ins")).to_have_text("pence")
    for button, then in (
        ("Unpin", "Pin"),
        ("Archive", "Restore"),
        ("Restore", "Archive"),
        ("Restore version 1", "Unpin"),
    ):
        press(page, button)
        expect(page.get_by_role("button", name=then, exact=True)).to_be_visible()
        expect(page.locator("main button:focus")).to_have_text(button if "version" in button else then)
    assert machine.json("show", saved["money"].id)["text"] == saved["money"].text

    go(page, "shop/memories?type=lesson")
    page.get_by_role("link", name="worked instead").click()
    region(page, "Where it came from").get_by_role("link", name="$ npm install").click()
    expect(region(page, "The event")).to_contain_text("Unsupported URL Type")


@pytest.mark.parametrize(("button", "left"), [("Keep the other", ["30"]), ("Both hold", ["14", "30"])])
def test_a_conflict_is_settled(machine, saved, visit, button, left):
    page = visit()
    region(page, "Waits for review").get_by_role("link", name="14 days").click()
    press(page, button)

    expect(region(page, "In conflict with")).to_have_count(0)
    results = machine.json("search", "window", "--type=fact")["results"]
    assert sorted((re.search(r"\d+", each["text"])[0], each["warnings"]) for each in results) == [
        (days, []) for days in left
    ]


def test_a_proposal_is_accepted_or_rejected(machine, visit):
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
    accepted, rejected = propose(inside), propose(inside, "ask me first")
    inside.store.close(tidy=False)
    page = visit()
    expect(region(page, "Waits for review").get_by_role("link", name=WORDS, exact=True)).to_be_visible()
    go(page, "shop/memories?status=proposed")
    expect(page.locator(".tag.proposed")).to_have_count(2)

    for memory, button, status in ((accepted, "Accept", "active"), (rejected, "Reject", "archived")):
        go(page, f"shop/memories/{memory.id}")
        expect(region(page, "Text").get_by_role("button")).to_have_text(["Edit", "Accept", "Reject"])
        press(page, button)
        expect(page.locator(f".lead .tag.{status}")).to_be_visible()
    assert machine.json("show", accepted.id)["text"] == WORDS


def test_two_edits_at_once_lose_neither(machine, saved, visit):
    memory, tabs = saved["page"], [visit(), visit()]
    for tab, change in zip(tabs, (("come off first", "go first"), ("next payout", "following payout")), strict=True):
        go(tab, f"shop/memories/{memory.id}")
        press(tab, "Edit")
        tab.get_by_role("textbox").fill(memory.text.replace(*change))
    press(tabs[0], "Save")
    expect(region(tabs[0], "History")).to_contain_text("Version 2")

    press(tabs[1], "Save")
    expect(tabs[1].get_by_role("alert")).to_contain_text("Their change is now part of your text")
    press(tabs[1], "Save")

    expect(region(tabs[1], "History")).to_contain_text("Version 3")
    assert machine.json("show", memory.id)["text"] == memory.text.replace("come off first", "go first").replace(
        "next pay", "following pay"
    )


def test_a_server_that_goes_away_is_shown_and_neither_an_edit_nor_an_event_is_lost(machine, saved, visit):
    page = visit(expecting="ERR_CONNECTION|ERR_INCOMPLETE|ERR_EMPTY|ERR_SOCKET")
    go(page, f"shop/memories/{saved['money'].id}")
    press(page, "Edit")
    page.get_by_role("textbox").fill("Not saved yet.")
    machine.kill_server()
    press(page, "Save")
    expect(page.get_by_text("so this may be out of date")).to_be_visible()

    machine.json("remember", "Saved during the drop.")

    expect(page.get_by_text("so this may be out of date")).to_have_count(0)
    go(page, "shop/live")
    expect(page.get_by_text("Saved during the drop.")).to_have_count(1)
    go(page, f"shop/memories/{saved['money'].id}")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value("Not saved yet.")
    page.close()
    go(page := visit(), f"shop/memories/{saved['money'].id}")
    press(page, "Edit")
    page.get_by_role("textbox").fill("Another try.")
    press(page, "Discard", "No")
    expect(page.get_by_role("textbox")).to_have_value("Another try.")
    press(page, "Discard", "Yes, discard")
    expect(region(page, "Text")).to_be_focused()
    press(page, "Continue the unsaved draft")
    press(page, "Save")
    expect(region(page, "History").locator("ins").first).to_have_text("Not")


def test_a_session_is_replayed_and_leads_to_the_next_agents(saved, visit):
    page = visit()
    go(page, "shop/sessions")
    page.get_by_role("link", name="Set up the checkout page").click()
    press(page, "Next failure (1)")
    expect(region(page, "The event")).to_contain_text("$ npm install")
    page.get_by_role("slider").press("ArrowLeft")
    expect(region(page, "The event")).to_contain_text("Set up the checkout page")
    page.get_by_label("Speed").select_option("16")
    press(page, "Play")
    expect(region(page, "The event")).to_contain_text("The checkout page builds.")
    expect(page.get_by_role("button", name="Play")).to_be_visible()

    page.get_by_role("link", name="Handed to Codex").click()
    expect(page.get_by_role("link", name="Took over from Claude Code")).to_be_visible()


def test_live_graph_and_charts(machine, saved, visit):
    page = visit()
    go(page, "shop/live")
    machine.hook("UserPromptSubmit", "third", prompt="Round the fees too")
    machine.json("remember", "Elsewhere.", "--project=blog")
    machine.json("snapshot", "create", "noon")
    for text in ("The snapshot noon was taken", "A session was given a brief"):
        expect(page.get_by_text(text).first).to_be_visible()
    page.get_by_label("Show").select_option("event")
    expect(page.locator(".feed li").first).to_contain_text("Round the fees too")
    page.get_by_label("Show").select_option("memory")
    expect(page.get_by_text("Elsewhere.")).to_have_count(0)

    go(page, "shop/graph")
    node = page.get_by_role("button", name="file: refunds.py")
    node.press("Enter")
    expect(region(page, "Selected")).to_contain_text("refund() rounds down")
    before = node.get_attribute("transform")
    node.drag_to(page.get_by_role("button", name="file: payouts.py"))
    dragged = node.get_attribute("transform")
    press(page, "Zoom in")
    expect(node).not_to_have_attribute("transform", dragged)
    assert dragged != before

    go(page, "shop/charts")
    expect(region(page, "Activity by agent")).to_contain_text("12 events")
    expect(region(page, "Activity by agent").locator(".legend")).to_have_text("Claude CodeCodex")
    expect(region(page, "Memories by tier and status").get_by_role("img")).to_be_visible()
    expect(region(page, "Tokens given to agents")).to_contain_text("briefs")
    expect(region(page, "LLM spend, in all projects")).to_contain_text("needs no LLM")


def test_markup_stays_text_and_no_image_loads(machine, visit):
    text = f"{MARKUP}\n\n![seen](https://example.com/a.png) [run](javascript:alert(3)) &lt;b&gt; {'[' * 200}"
    machine.hook("UserPromptSubmit", prompt=MARKUP)
    machine.hook("PostToolUse", tool_name="Bash", tool_input={"command": "cat page"}, tool_response=MARKUP)
    machine.hook("Stop", last_assistant_message=text)
    id = machine.json("remember", text, "--pin")["id"]
    machine.json("project", "rename", "shop", "<i>a/b?c#d</i>")
    machine.settle()
    page = visit()
    base = urlsplit(page.url).fragment[1:]

    for route in ("", "search?q=alert", "memories", "sessions", "sessions/one", "live", "graph", f"memories/{id}"):
        go(page, f"{base}/{route}")
        expect(page.locator("main")).to_contain_text("<img src=x onerror")
        assert page.locator("main :is(img, script, i, [href^=javascript])").count() == 0
    expect(region(page, "Text").get_by_role("link")).to_have_text("[image: seen]")


def test_empty_states_say_what_to_do(machine, visit):
    page = visit()
    expect(page.locator("main")).to_contain_text("afterword setup")

    machine.json("forget", machine.json("remember", "Gone.")["id"])

    expect(page.locator("h1")).to_have_text("shop")
    for route, advice in {
        "": "afterword import",
        "memories": "afterword remember",
        "sessions": "afterword import",
        "graph": "afterword remember",
        "nowhere": "from the menu",
    }.items():
        go(page, f"shop/{route}")
        expect(page.locator("main")).to_contain_text(advice)


def test_the_link_works_once_and_its_cookie_only_with_the_viewers_key(machine, browser, mock_server):
    rest, link = machine.rest(), machine.json("ui", "--no-open")["url"]
    page, stranger = browser.new_page(), browser.new_page()
    headers = page.goto(link).headers
    [cookie], key = page.context.cookies(), page.evaluate("localStorage.getItem('viewer-key')")

    assert (cookie["httpOnly"], cookie["sameSite"], rest.token in cookie["value"]) == (True, "Strict", False)
    assert (
        "default-src 'none'" in headers["content-security-policy"]
        and "unsafe" not in headers["content-security-policy"]
    )
    assert page.url == f"{rest.url}/#/" and key not in page.content()
    assert stranger.goto(link).status == 401
    stranger.goto(rest.url)
    expect(stranger.locator("main")).to_contain_text("Run afterword ui")

    def status(path="/v1/projects", value=cookie["value"], **headers):
        sent = {
            "Authorization": "",
            "Cookie": f"{cookie['name']}={value}",
            "Afterword-Viewer-Key": key,
            **{k.replace("_", "-"): v for k, v in headers.items()},
        }
        return rest.send("GET", path, headers=sent)[0]

    assert [status(), status(value="9" + cookie["value"]), status(Afterword_Viewer_Key="")] == [200, 401, 401]
    # Another port of the host is sent the cookie, and cannot read the key.
    page.goto(mock_server.url)
    received = dict(mock_server.requests[0][1])
    assert cookie["value"] in received["Cookie"] and page.evaluate("localStorage.length") == 0
    assert rest.send("GET", "/v1/projects", headers={"Authorization": "", "Cookie": received["Cookie"]})[0] == 401
    assert [status(Origin="http://127.0.0.1:1"), status("/", Host="example.com"), status("/ui/../home.py")] == [
        403,
        421,
        404,
    ]
    for each in (page, stranger):
        each.context.close()
