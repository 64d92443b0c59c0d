"""The board in real Chromium."""

import re

from playwright.sync_api import expect

from tests.helpers.browser import check_accessible, press, region, submit

MARKUP = "<img src=x onerror=alert(1)>"


def titles(page, column):
    return region(page, column).get_by_role("heading", level=3)


def card(page, title):
    return page.locator("li.card").filter(has=page.get_by_role("heading", name=title, exact=True))


def tab_to(page, name):
    """Reaches a control with the Tab key alone, from wherever the focus is."""
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("() => document.activeElement.ariaLabel ?? document.activeElement.textContent") == name:
            return
    raise AssertionError(f"{name} is out of reach")


def test_two_members_share_the_work_and_a_reader_watches(visit, user, project):
    ann_user, bob_user = user(), user()
    ann, bob = (visit(each, f"{project}/board") for each in (ann_user, bob_user))
    bob.set_viewport_size({"width": 360, "height": 700})
    build = f"Build {MARKUP}"

    # Ann uses the keyboard alone, and Bob a phone.
    tab_to(ann, "Add a task")
    ann.keyboard.press("Enter")
    expect(ann.get_by_label("Title")).to_be_focused()
    ann.keyboard.insert_text(build)
    expect(ann.get_by_role("button", name="Cancel")).to_have_attribute("aria-expanded", "false")
    ann.keyboard.press("Escape")
    expect(ann.get_by_role("button", name="No")).to_be_focused()
    ann.keyboard.press("Enter")
    ann.get_by_label("Title").press("Enter")
    expect(ann.get_by_role("button", name="Add a task")).to_be_focused()
    expect(titles(bob, "Ready")).to_have_text([build])
    press(bob, "Add a task")
    bob.get_by_text("must be done first").click()
    bob.get_by_label(build, exact=True).check()
    submit(bob, "Add task", title="Release")
    expect(titles(ann, "Blocked")).to_have_text(["Release"])

    tab_to(ann, f"Take “{build}”")
    ann.keyboard.press("Enter")
    expect(region(ann, "Active").get_by_role("listitem")).to_be_focused()
    expect(card(bob, build)).to_contain_text(f"Held by {ann_user.name}, 23 hours left")
    expect(card(bob, build).get_by_role("button")).to_have_count(0)
    tab_to(ann, f"Give back “{build}”")
    ann.keyboard.press("Space")
    press(bob, f"Take “{build}”", "Add a checkpoint")
    bob.get_by_label("Release", exact=True).check()
    submit(bob, "Add checkpoint", title=MARKUP, kind="approval")
    submit(bob, "Lease", resource="./src/fees.py", note=MARKUP)
    expect(region(ann, "Leased files")).to_contain_text(f"src/fees.pyheld by {bob_user.name}29 minutes left{MARKUP}")
    expect(card(ann, build)).to_be_focused()  # Bob moved it.
    submit(ann, "Lease", resource="src")
    expect(ann.get_by_role("alert")).to_contain_text(f"src/fees.py is leased to {bob_user.name}")

    reader = visit(user("reader"), f"{project}/board")
    expect(region(reader, "Checkpoints")).to_contain_text(f"{MARKUP}c-")
    expect(region(reader, "Checkpoints")).to_contain_text("holds back “Release”")
    expect(reader.locator("main").locator("button, form")).to_have_count(0)

    press(bob, f"Fail “{MARKUP}”", "Release “src/fees.py”", "Add a checkpoint")
    expect(card(ann, "Release")).to_contain_text(re.compile("the task “Build.*the checkpoint “<img.*which failed"))
    bob.get_by_label("Waits for").select_option("timer")
    check_accessible(bob)
    submit(bob, "Add checkpoint", title="Cool off", wait="86400")
    press(bob, f"Finish “{build}”")
    ann.get_by_role("button", name=f"Pass “{MARKUP}”").press("Enter")
    expect(ann.get_by_role("button", name="No")).to_be_focused()
    ann.keyboard.press("Shift+Tab")
    ann.keyboard.press("Enter")
    expect(region(ann, "Checkpoints").locator("li:focus")).to_contain_text("passedby you")
    submit(ann, "Lease", resource="src")
    press(ann, "Take “Release”")
    expect(card(ann, "Release")).to_contain_text("Held by you")
    press(ann, "Finish “Release”")

    expect(titles(reader, "Closed")).to_have_text(["Release", build])
    expect(region(reader, "Checkpoints")).to_contain_text(re.compile("Cool off.*23 hours left"))
    expect(region(reader, "Leased files").get_by_role("listitem")).to_contain_text([f"srcheld by {ann_user.name}"])


def test_it_follows_agents_leases_that_run_out_and_a_change_of_role(visit, owner, user, project):
    mine, theirs = user(), user()

    def agent(path, **body):
        headers = {"Afterword-Origin": "agent", "Afterword-Role": "builder"}
        status, reply = theirs.send("POST", f"/v1/{path}", {"project": project, **body}, headers)
        assert status == 200, reply
        return reply

    build, announce = (agent("tasks", title=title)["id"] for title in ("Build", "Announce"))
    agent("leases", resource=build, ttl_seconds=630)
    page = visit(mine, f"{project}/board?at={build}")
    expect(card(page, "Build")).to_be_focused()
    expect(card(page, "Build")).to_contain_text(f"Held by {theirs.name}'s agent (builder), 10 minutes left")

    owner.post("/v1/users/edit", name=mine.name, role="admin")
    press(page, "Break the lease on “Build”", "Yes, break")
    expect(titles(page, "Ready")).to_have_count(2)
    agent("leases", resource=announce, ttl_seconds=3)
    expect(titles(page, "Active")).to_have_text(["Announce"])
    press(page, "Cancel “Announce”")  # It is offered once the lease has run out, of which the stream says nothing.
    press(page, "Reopen “Announce”")
    expect(titles(page, "Ready")).to_have_count(2)
    assert agent("board")["leases"] == []
