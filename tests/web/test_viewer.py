"""The viewer in real Chromium, on a real server."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.helpers import sample_project
from tests.helpers.browser import check_accessible, go, press, region
from tests.helpers.machine import Machine, Rest, free_port
from tests.helpers.proposals import WORDS, propose

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """One machine with the sample project. A test may change only what no other one reads."""
    machine = Machine(tmp_path_factory.mktemp("sample"))
    machine.saved = sample_project.fill(machine)
    machine.owner = machine.rest()
    yield machine
    machine.close()


def owner_of(server):
    return Rest(server.url, server.token)


def test_every_view_is_accessible_in_both_themes_and_readable_on_a_phone(sample, visit):
    page = visit(sample.owner, "shop")
    conflict = f"memories/{sample.saved['new'].id}"
    for route in ("search?q=refund", "memories", conflict, "live", "graph", "charts"):
        go(page, f"shop/{route}")
        check_accessible(page)

    page.set_viewport_size({"width": 320, "height": 700})
    go(page, "shop/graph")
    frame = page.locator(".canvas svg").bounding_box()
    labels = [each.bounding_box() for each in page.locator(".canvas text").all()]
    assert len(labels) > 3 and all(each["height"] >= 12 for each in labels)
    assert all(frame["x"] - 5 <= each["x"] <= frame["x"] + frame["width"] + 5 - each["width"] for each in labels)
    go(page, "shop/search?q=refund")
    page.get_by_text("score").first.click()
    count_lines = """(cells) => cells.map((cell) => {
        const range = document.createRange()
        range.selectNodeContents(cell)
        return new Set([...range.getClientRects()].map(({top}) => top)).size
    })"""
    assert set(page.locator(".score[open] :is(summary, th + td)").evaluate_all(count_lines)) == {1}

    page.get_by_label("Theme").select_option("dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 22, 24)")


def test_home_shows_the_very_brief_that_the_next_agent_gets(sample, visit):
    page = visit(sample.owner)

    expect(region(page, "Open work")).to_contain_text("Partial refunds are off by a cent")
    expect(region(page, "Pinned")).to_contain_text("integer cents")
    expect(region(page, "Lessons")).to_contain_text("pnpm install worked instead")
    expect(region(page, "Waits for review")).to_contain_text(re.compile("contradicts it.*refunds.py has changed"))
    shown = region(page, "The next agent's brief").locator("pre").text_content()
    told = json.loads(sample.hook("SessionStart", "next", source="startup"))["hookSpecificOutput"]["additionalContext"]
    assert re.sub(r"\d+ minutes", "", shown) == re.sub(r"\d+ minutes", "", told)
    expect(region(page, "The next agent's brief")).to_contain_text(f"{-(-len(told.encode()) // 4)} tokens")


def test_search_by_keyboard_with_filters_highlights_and_reasons(sample, visit):
    page = visit(sample.owner)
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

    go(page, "shop/search?q=checkout")
    agent, results = page.get_by_role("combobox", name="Agent"), page.get_by_role("listitem")
    expect(agent.locator("option")).to_have_text(["Any", "Claude Code", "Codex"])
    agent.select_option(label="Codex")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    agent.select_option(label="Claude Code")
    expect(results.first).to_contain_text("Claude Code")
    go(page, "shop/search?q=refund&type=fact")
    page.get_by_label("File or folder").fill(f"{sample.repo}/./refunds.py")
    expect(results).to_have_text([re.compile("rounds down")])


def test_a_memory_is_read_edited_pinned_archived_and_restored(sample, visit):
    saved = sample.saved
    page = visit(sample.owner, f"shop/memories/{saved['page'].id}")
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
    assert sample.owner.send("GET", f"/v1/memories/{saved['money'].id}")[1]["text"] == saved["money"].text

    go(page, "shop/memories?type=lesson")
    page.get_by_role("link", name="worked instead").click()
    region(page, "Where it came from").get_by_role("link", name="$ npm install").click()
    expect(region(page, "The event")).to_contain_text("Unsupported URL Type")


def test_a_proposal_is_accepted_or_rejected(server, visit):
    accepted, rejected = propose(server), propose(server, "ask me first")
    page = visit(owner_of(server))
    expect(region(page, "Waits for review").get_by_role("link", name=WORDS, exact=True)).to_be_visible()
    go(page, "shop/memories?status=proposed")
    expect(page.locator(".tag.proposed")).to_have_count(2)

    for memory, button, status in ((accepted, "Accept", "active"), (rejected, "Reject", "archived")):
        go(page, f"shop/memories/{memory.id}")
        expect(region(page, "Text").get_by_role("button")).to_have_text(["Edit", "Accept", "Reject"])
        press(page, button)
        expect(page.locator(f".lead .tag.{status}")).to_be_visible()
    assert server.fresh(accepted).text == WORDS


def test_two_edits_at_once_lose_neither(visit, owner, project):
    text = "Fees come off first.\n\nRefunds come off the next payout."
    path = f"memories/{owner.post('/v1/memories', project=project, text=text)['id']}"
    page = visit(owner, f"{project}/{path}")
    press(page, "Edit")
    page.get_by_role("textbox").fill(text.replace("next", "following"))
    owner.post(f"/v1/{path}/edit", text=text.replace("first", "last"))

    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Their change is now part of your text")
    press(page, "Save")

    expect(region(page, "History")).to_contain_text("Version 3")
    assert owner.send("GET", f"/v1/{path}")[1]["text"] == text.replace("first", "last").replace("next", "following")


def test_a_server_that_goes_away_is_shown_and_neither_an_edit_nor_an_event_is_lost(machine, visit):
    machine.env["AFTERWORD_PORT"] = str(free_port())  # The same after a restart.
    memory = f"shop/memories/{machine.json('remember', 'Prices are cents.')['id']}"
    page = visit(machine.rest(), memory, expecting="401|ERR_CONNECTION|ERR_INCOMPLETE|ERR_EMPTY|ERR_SOCKET")
    press(page, "Edit")
    page.get_by_role("textbox").fill("Not saved yet.")
    machine.kill_server()
    press(page, "Save")
    expect(page.get_by_text("so this may be out of date")).to_be_visible()
    go(page, "shop/graph")
    expect(page.get_by_text("The server is not answering.", exact=True)).to_be_visible()

    machine.json("remember", "Saved during the drop.")

    expect(page.get_by_role("button", name="Saved during the drop.")).to_be_visible()
    expect(page.get_by_text("not answering")).to_have_count(0)
    go(page, "shop/live")
    expect(page.get_by_text("Saved during the drop.")).to_have_count(1)
    go(page, memory)
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value("Not saved yet.")
    page.evaluate("sessionStorage.clear()")  # As in a new tab.
    page.reload()
    press(page, "Edit")
    page.get_by_role("textbox").fill("Another try.")
    press(page, "Discard", "No")
    expect(page.get_by_role("textbox")).to_have_value("Another try.")
    press(page, "Discard", "Yes, discard")
    expect(region(page, "Text")).to_be_focused()
    press(page, "Continue the unsaved draft", "Save")
    expect(region(page, "History").locator("ins").first).to_have_text("Not")


def test_a_session_is_replayed_and_leads_to_the_next_agents(sample, visit):
    page = visit(sample.owner, "shop/sessions")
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


def test_live_shows_a_projects_past_and_what_comes_while_another_is_busy(server, visit):
    session, owner = server.session("one"), owner_of(server)
    session.prompt("Round the fees too")
    owner.post("/v1/tasks", project="shop", title="Release")
    busy = [
        {"id": str(n), "project": "blog", "session": "s", "kind": "reply", "text": "Elsewhere."} for n in range(220)
    ]
    owner.post("/v1/events", events=busy)
    page = visit(owner, "shop/live")
    lines = page.locator(".feed li")
    expect(lines).to_have_text([re.compile("board.*open: Release"), re.compile("Round the fees tooClaude Code")])

    owner.post("/v1/snapshots", name="noon")
    server.remember("Fees round up.")
    expect(lines).to_contain_text(["Fees round up.", "The snapshot noon was taken", "Release", "Round the fees"])
    page.get_by_label("Show").select_option("audit")
    expect(lines).to_have_count(2)
    server.session("two").start()
    expect(page.get_by_text("A session was given a brief")).to_be_visible()
    page.get_by_label("Show").select_option("event")
    [episode] = owner.post("/v1/episodes/list", project="shop")["episodes"]
    owner.post("/v1/episodes/change", project="shop", id=episode["id"], status="done")
    expect(lines.filter(has_text="The episode was closed")).to_contain_text("you")
    page.get_by_label("Show").select_option("audit")
    page.get_by_role("link", name="Release").click()
    expect(region(page, "Ready").get_by_role("listitem")).to_be_focused()


def test_graph_and_charts(sample, visit):
    page = visit(sample.owner, "shop/graph")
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
    events = sum(each["events"] for each in sample.owner.post("/v1/agents", project="shop")["agents"])
    expect(region(page, "Activity by agent")).to_contain_text(f"{events} events")
    expect(region(page, "Activity by agent").locator(".legend")).to_have_text("Claude CodeCodex")
    expect(region(page, "Memories by tier and status").get_by_role("img")).to_be_visible()
    expect(region(page, "Tokens given to agents")).to_contain_text("briefs")
    expect(region(page, "LLM spend, in all projects")).to_contain_text("needs no LLM")


def test_markup_stays_text_and_no_image_loads(server, visit):
    text = f"{MARKUP}\n\n![seen](https://example.com/a.png) [run](javascript:alert(3)) &lt;b&gt; {'[' * 200}"
    session = server.session("one")
    session.prompt(MARKUP)
    session.passes("cat page", MARKUP)
    session.reply(text)
    id = server.remember(text, pinned=True).id
    owner_of(server).post("/v1/projects/rename", project="shop", name="<i>a/b?c#d</i>")
    server.settle()
    page = visit(owner_of(server))
    base = page.url.partition("#/")[2]

    for route in ("", "search?q=alert", "memories", "sessions", "sessions/one", "live", "graph", f"memories/{id}"):
        go(page, f"{base}/{route}")
        expect(page.locator("main")).to_contain_text("<img src=x onerror")
        assert page.locator("main :is(img, script, i, [href^=javascript])").count() == 0
    expect(region(page, "Text").get_by_role("link")).to_have_text("[image: seen]")


def test_empty_states_say_what_to_do(server, visit):
    page = visit(owner_of(server))
    expect(page.locator("main")).to_contain_text("afterword setup")

    owner_of(server).post(f"/v1/memories/{server.remember('Gone.').id}/forget")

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


def test_the_link_works_once_and_its_cookie_only_with_the_viewers_key(sample, browser, mock_server):
    rest, link = sample.owner, sample.json("ui", "--no-open")["url"]
    page, stranger = browser.new_page(), browser.new_page()
    headers = page.goto(link).headers
    [cookie], key = page.context.cookies(), page.evaluate("localStorage.getItem('viewer-key')")

    assert (cookie["httpOnly"], cookie["sameSite"], rest.token in cookie["value"]) == (True, "Strict", False)
    assert (
        "default-src 'none'" in headers["content-security-policy"]
        and "unsafe" not in headers["content-security-policy"]
    )
    assert page.url.startswith(f"{rest.url}/#/") and key not in page.content()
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
