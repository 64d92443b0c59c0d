"""Home, the timeline, an episode and its sessions in real Chromium, as members and a reader see them."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from afterword.access.ops.grants import access
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import Actor, Origin

from tests.helpers.browser import check_accessible, go, menu, press, region

MARKUP = "<img src=x onerror=alert(1)>"
GOAL = f"Cache the prices in Redis {MARKUP}"
CORRECTION = "No, don't use Redis. Keep the prices in memory."
CAUSE = f"The cause is that `load_prices()` in cache.py reads {MARKUP} again for each line of the basket."
REASON = "I chose `functools.lru_cache` because the price list only changes with a new deployment."


def prompt(text):
    return {"kind": Kind.PROMPT, "text": text}


def reply(text):
    return {"kind": Kind.REPLY, "text": text}


def edit(path):
    return {"kind": Kind.TOOL, "action": Action.EDIT, "title": f"Edit {path}", "files": (path,)}


def command(line, outcome=Outcome.OK, **fields):
    fields = {"title": f"$ {line}", "command": line, "outcome": outcome, **fields}
    return {"kind": Kind.TOOL, "action": Action.COMMAND, **fields}


def play(server, user, session, steps, *, project="shop", agent="codex", days=0):
    user.post("/v1/memories", project=project, text="Prices are integer cents.")
    common = {"project": server.store.project(project).id, "session": session, "agent": agent}
    start = now() - timedelta(days=days, milliseconds=len(steps))
    events = [
        Event(id=f"{session}-{at}", time=start + timedelta(milliseconds=at), **common, **step)
        for at, step in enumerate(steps)
    ]
    server.store.commit(events, Actor("ann", Origin.TOOL))


@pytest.fixture
def ann(server):
    """A member, with open work in one project and finished work in two."""
    ann = server.user("ann")
    spam = [prompt("Filter the comment spam"), edit("spam.py"), reply("Done.")]
    play(server, ann, "spam", spam, project="blog", agent="claude-code", days=7)
    stock = [prompt("Show the stock levels"), edit("stock.py"), reply("Done.")]
    play(server, ann, "stock", stock, days=40)
    commit = command("git commit -am Cache", commit=f"3f9a2c1 Cache {MARKUP}")
    failure = command("pytest", Outcome.FAILED, text=f"FAILED test_cache.py - {MARKUP}")
    cache = [prompt(GOAL), edit(f"{MARKUP}.py"), commit, prompt(CORRECTION), edit("cache.py"), failure]
    play(server, ann, "cache", [*cache, reply(f"{CAUSE}\n\n{REASON}")])
    server.consolidate()
    return ann


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def finding(page, words):
    return page.get_by_role("group", name="Finding").filter(has_text=words)


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("each => each === document.activeElement"):
            return
    pytest.fail("The Tab key does not reach it")


def brief_of(user):
    return user.post("/v1/context", project="shop")["context"]


def test_a_member_goes_from_home_to_an_episode_and_puts_it_right_by_keyboard(ann, visit):
    page = visit(ann, "shop")
    work = region(page, "Open work")
    for text in (GOAL, CORRECTION, "pytest"):
        expect(work).to_contain_text(text)
    expect(region(page, "Recently finished")).to_contain_text("Show the stock levels")
    expect(page.locator(".lead")).to_contain_text("1 memory")
    check_accessible(page)

    press(work, f"Close {GOAL}")
    expect(work).to_contain_text("Nothing is open")
    press(work, "Undo")
    expect(work).to_contain_text(CORRECTION)
    expect(work.get_by_role("status")).to_be_empty()

    tab_to(page, work.get_by_role("link", name=GOAL))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(GOAL)
    expect(region(page, "Commits")).to_contain_text(f"3f9a2c1 Cache {MARKUP}")
    expect(region(page, "Files changed")).to_contain_text(f"{MARKUP}.py")
    expect(page.get_by_role("link", name="What it was told")).to_have_attribute("href", "#/shop/told/cache")

    tab_to(page, button(page, "Close"))
    for status, then in (("done", "Reopen"), ("open", "Close")):
        page.keyboard.press("Enter")
        expect(page.locator(".lead .tag").first).to_have_text(status)
        expect(button(page, then)).to_be_focused()
    tab_to(page, button(page, "Rename"))
    page.keyboard.press("Enter")
    page.get_by_label("Title").fill("Cache the prices in memory")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Cache the prices in memory")
    expect(button(page, "Rename")).to_be_focused()

    tab_to(page, button(finding(page, "lru_cache"), "Pin"))
    page.keyboard.press("Enter")
    expect(button(finding(page, "lru_cache"), "Unpin")).to_be_focused()
    assert f"## Pinned\n- {REASON}" in brief_of(ann)
    check_accessible(page)
    press(page, "Mark as wrong")
    expect(region(page, "Findings")).to_contain_text("covers this whole message")
    button(page, "Yes, mark it").press("Enter")
    expect(region(page, "Findings")).to_contain_text("with all 2 of its findings")
    expect(region(page, "Findings")).to_contain_text("marked as wrong")
    expect(region(page, "Findings").get_by_role("button")).to_have_text(["Undo the mark"])
    assert REASON not in brief_of(ann)
    press(page, "Undo the mark")
    expect(button(page, "Pin")).to_have_count(2)

    press(page, "Correct")
    text = page.get_by_role("textbox")
    text.fill(re.sub(r"> Cache the prices in Redis.*", "Make the basket page quick.", text.input_value()))
    page.keyboard.press("Control+Enter")
    expect(region(page, "Where it stands")).to_contain_text("Make the basket page quick.")
    expect(region(page, "Where it stands")).not_to_contain_text("prices in Redis")
    assert "Make the basket page quick." in brief_of(ann)

    page.get_by_role("link", name="See in the replay").click()
    expect(region(page, "The event")).to_contain_text(MARKUP)
    expect(region(page, "The event")).to_contain_text("lru_cache")
    page.get_by_role("navigation", name="Episodes").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Cache the prices in memory")


def test_the_timeline_and_a_search_lead_to_the_work(ann, visit):
    page = visit(ann, "shop")
    menu(page).get_by_role("link", name="Timeline").click()
    titles = page.locator("main a.title")
    expect(titles).to_have_text([GOAL, "Filter the comment spam", "Show the stock levels"])
    check_accessible(page)

    tab_to(page, button(page, "Last week"))
    page.keyboard.press("Enter")
    expect(titles).to_have_text(["Filter the comment spam"])
    page.reload()
    expect(button(page, "Last week")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Status").select_option("open")
    page.get_by_role("link", name="see all work").click()
    page.get_by_role("searchbox").fill("stock.py")
    expect(titles).to_have_text(["Show the stock levels"])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Agent").select_option(label="Claude Code")
    expect(titles).to_have_text(["Filter the comment spam"])
    titles.click()
    expect(page).to_have_url(re.compile("#/blog/episodes/"))

    go(page, "shop/search?q=why+lru_cache")
    page.get_by_role("link", name="Episode: Cache the prices").first.click()
    expect(page.locator(".wanted")).to_contain_text("only changes with a new deployment")


def test_a_reader_sees_what_was_shared_and_can_change_nothing(server, ann, visit):
    page, readers = visit(ann, "shop/episodes/cache-0"), visit(server.user("bob", role="reader"), "shop/sessions")
    expect(readers.locator("main")).to_contain_text("You have no sessions")

    press(finding(page, "lru_cache"), "Share", "Yes, share")
    expect(finding(page, "lru_cache").get_by_role("link", name="shared")).to_be_visible()
    go(readers, "shop/memories")
    expect(readers.locator("main")).to_contain_text("only changes with a new deployment")
    expect(readers.locator("main")).not_to_contain_text("load_prices")
    press(page, "Stop sharing")
    expect(readers.locator("main")).not_to_contain_text("lru_cache")

    press(page.locator(".controls"), "Share")
    expect(region(page, "Share its page")).to_contain_text(GOAL)
    check_accessible(page)
    press(page, "Yes, share")
    expect(page.locator(".lead").get_by_role("link", name="shared")).to_be_visible()
    go(page, "shop/sessions")
    row = region(page, "Yours").get_by_role("listitem").filter(has_text="stock levels")
    press(row, "Share", "Yes, share")
    expect(row.get_by_role("link", name="shared")).to_be_visible()

    go(readers, "shop/sessions")
    expect(region(readers, "Shared with the project").get_by_role("link")).to_have_text([GOAL, "Show the stock levels"])
    expect(region(readers, "Shared with the project")).to_contain_text("from ann")
    check_accessible(readers)
    go(readers, "shop/episodes")
    expect(readers.locator("main")).to_contain_text("No work yet")
    go(readers, "shop/episodes/cache-0")
    expect(readers.get_by_role("alert")).to_contain_text("There is no episode")

    server.do(access, project="shop", grants={"ann": "reader"})
    page.reload()
    for route, words in (("shop", CORRECTION), ("shop/episodes/cache-0", "lru_cache"), ("shop/sessions", "stock")):
        go(page, route)
        expect(page.locator("main")).to_contain_text(words)
        expect(page.locator("main").get_by_role("button")).to_have_count(0)


def test_a_long_replay_reaches_every_failure_and_every_linked_event(server, visit):
    ann = server.user("ann")
    steps = [prompt("Migrate the orders"), *(command(f"cat order{at}") for at in range(1, 3300))]
    for at in (2100, 3200):
        steps[at] = command(f"make order{at}", Outcome.FAILED)
    play(server, ann, "long", steps)
    page = visit(ann, "shop/sessions/long")
    shown = region(page, "The event")

    for at in (2100, 3200, 2100):
        press(page, "Next failure (2)")
        expect(shown).to_contain_text(f"$ make order{at}")
    expect(page).to_have_url(re.compile("at=long-2100$"))
    for at in (3000, 7):
        go(page, f"shop/sessions/long?at=long-{at}")
        expect(shown).to_contain_text(re.compile(f"order{at}$"))
    page.get_by_role("slider").press("End")
    expect(page).to_have_url(re.compile("at=long-3299$"))
    page.reload()
    expect(region(page, "Player")).to_contain_text("3,300 of 3,300")
    go(page, "shop/sessions/long?at=gone")
    expect(page.get_by_role("alert")).to_contain_text("no such event")
