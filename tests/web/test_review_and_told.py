"""The review page, and the pages of what agents were told, in a real browser."""

import pytest
from playwright.sync_api import expect

from afterword.access.ops import grants
from afterword.memories.ops import edit
from afterword.model.memory import Status

from tests.brief.test_hints import CAUSE, SYMPTOM, new_session, solve
from tests.helpers.browser import check_accessible, go, press, region, settled
from tests.helpers.machine import Rest
from tests.helpers.proposals import propose

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>'


@pytest.fixture
def as_owner(server, visit):
    return lambda route: visit(Rest(server.url, server.token), route)


def part_with(page, text):
    return page.locator("li.part", has_text=text)


def test_a_person_reads_what_was_told_and_stops_a_part_by_keyboard(server, as_owner):
    solve(server)
    server.remember(f"Prices are integer cents. {MARKUP}", pinned=True)
    hint = new_session(server).prompt(f"{SYMPTOM} {MARKUP}")
    page = as_owner("shop/told")
    expect(page.get_by_text("1 brief, 1 hint")).to_be_visible()

    page.get_by_role("link", name="the invoice totals are a cent off").press("Enter")

    shown = region(page, "2. Hint").locator("pre")
    expect(shown).to_have_count(3)
    assert "\n".join(shown.all_inner_texts()) == hint
    expect(part_with(page, "integer cents")).to_contain_text(MARKUP)
    expect(part_with(page, "integer cents")).to_contain_text("It is pinned.")
    finding = part_with(page, CAUSE)
    expect(finding).to_contain_text("matches your prompt")

    finding.get_by_role("button", name="Wrong").press("Enter")

    expect(finding.get_by_role("button", name="Undo")).to_be_focused()
    expect(finding.get_by_role("status")).to_contain_text("no brief or hint quotes")
    assert CAUSE not in new_session(server, "later").prompt(SYMPTOM)
    check_accessible(page)
    page.keyboard.press("Enter")
    expect(finding.get_by_role("button", name="Wrong")).to_be_focused()
    assert CAUSE in new_session(server, "last").prompt(SYMPTOM)

    press(part_with(page, "integer cents"), "Useless")
    expect(part_with(page, "integer cents")).to_contain_text("marked useless")
    assert "integer cents" not in server.brief()
    finding.get_by_role("link", name="finding").click()
    expect(region(page, "The event")).to_contain_text("rounds refunds as floats")

    go(page, "shop/told")
    expect(region(page, "No longer told")).to_contain_text("Prices are integer cents.")
    check_accessible(page)
    region(page, "No longer told").get_by_role("button").click()
    expect(region(page, "No longer told")).to_contain_text("Nothing.")
    assert "integer cents" in server.brief()


def test_a_whole_review_by_keyboard(server, as_owner):
    (server.repo / "cart.py").write_text("old\n")
    archived, edited, confirmed = (
        server.remember(text, files=["cart.py"]) for text in ("Carts expire.", "Totals round down.", "Coupons stack.")
    )
    (server.repo / "cart.py").write_text("new\n")
    older, newer = (server.remember(f"The staging port is {port}.") for port in (5432, 5433))
    rejected, reworded = propose(server, "never use tabs"), propose(server, "dont mock the databse")
    accepted = propose(server, f"always quote {MARKUP}", MARKUP)
    page = as_owner("shop/review")
    current = page.locator(".review-item[aria-current=true]")
    keys = page.keyboard

    def decide(key, *, then):
        keys.press(key)
        expect(page.locator(".review-item:focus")).to_contain_text(then)

    expect(page.get_by_text("3 proposals, 1 conflict, 3 stale memories")).to_be_visible()
    expect(current.locator("dd").first).to_have_text(MARKUP)
    link = current.get_by_role("link", name="Where it was said")
    expect(link).to_have_attribute("href", f"#/shop/sessions/{accepted.session}?at={accepted.events[0]}")
    check_accessible(page)

    decide("j", then="databse")
    decide("k", then="always quote")
    keys.down("a")
    expect(current).to_contain_text("databse")
    keys.down("a")  # It is still held, and must not accept the next one too.
    keys.up("a")
    expect(page.get_by_role("status")).to_contain_text("Now a rule: always quote")
    keys.press("w")
    keys.press("Control+a")
    keys.type("Don't mock the database, just ask.")
    decide("Control+Enter", then="never use tabs")
    decide("r", then="Which holds?")
    expect(current.get_by_role("group", name="The second text")).to_contain_text("5432")
    decide("2", then="Coupons stack.")
    decide("c", then="Totals round down.")
    keys.press("e")
    decide("Escape", then="Totals round down.")
    keys.press("e")
    page.get_by_role("textbox").fill("Totals round up.")
    server.do(edit.edit, id=edited.id, importance=0.9)
    with page.expect_response("**/v1/review"):
        keys.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("has changed meanwhile")
    expect(page.get_by_role("textbox")).to_have_value("Totals round up.")
    settled(page)
    decide("Control+Enter", then="Carts expire.")
    keys.press("x")

    expect(page.get_by_text("Nothing waits for review")).to_be_visible()
    statuses = [server.fresh(each).status for each in (accepted, reworded, rejected, older, newer, confirmed, archived)]
    assert statuses == ["active", "active", "archived", "active", "superseded", "active", "archived"]
    assert server.fresh(reworded).text == "Don't mock the database, just ask."
    assert server.fresh(edited).text == "Totals round up."


def test_a_member_settles_a_conflict_that_a_reader_only_sees_and_neither_sees_the_owners_record(server, visit):
    older, newer = (server.remember(f"The staging port is {port}.") for port in (5432, 5433))
    propose(server, "never use tabs")
    member, reader = server.user("ana"), server.user("ben")
    server.do(grants.access, project="shop", grants={"ana": "member", "ben": "reader"})
    server.session("mine").start()

    page = visit(reader, "shop/review")
    expect(page.locator(".review-item")).to_have_count(1)
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    page.keyboard.press("1")
    go(page, "shop/told")
    expect(page.get_by_text("Nothing has been told here yet")).to_be_visible()
    assert server.fresh(older).status is Status.ACTIVE

    page = visit(member, "shop/told/mine")
    expect(page.get_by_role("alert")).to_contain_text("has no session")
    go(page, "shop/review")
    page.set_viewport_size({"width": 360, "height": 800})
    press(page.get_by_role("group").filter(has_text="5433").first, "Keep this one")
    expect(page.get_by_role("status")).to_contain_text("Kept: The staging port is 5433.")
    assert [server.fresh(each).status for each in (older, newer)] == ["superseded", "active"]
