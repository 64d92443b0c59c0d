"""The viewer in real Chromium, on one team server. Each test has users and a project of its own."""

import csv
import json
import re

from playwright.sync_api import expect

from tests.helpers.browser import check_accessible, go, menu, press, region, submit
from tests.helpers.machine import Rest

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_token_signs_in_is_kept_nowhere_and_its_end_is_explained(visit, user, project):
    first, second = user(), user()
    memory = first.post("/v1/memories", project=project, text="Refunds take a week.")["id"]
    page, urls = visit(first, f"{project}/memories/{memory}", signed_in=False), []
    page.on("request", lambda request: urls.append(request.url))

    def sign_in(token):
        expect(page.get_by_label("Your token")).to_be_focused()
        page.get_by_label("Your token").fill(token)
        page.keyboard.press("Enter")

    sign_in(first.token[:-1])
    expect(page.get_by_role("alert")).to_contain_text("Check that all of it was pasted")
    check_accessible(page)
    sign_in(f" {first.token} ")
    expect(page.get_by_role("group", name="Signed in")).to_contain_text(f"{first.name} member")
    press(page, "Edit")
    page.get_by_role("textbox").fill("Not saved yet.")
    kept = [urls, page.url, page.context.storage_state(), page.evaluate("({...sessionStorage})"), page.content()]
    assert first.token[:-1] not in json.dumps(kept)

    first.post("/v1/tokens/revoke", id=first.token)
    expect(page.locator("main")).to_contain_text("You were signed out. This token was revoked.")
    assert project not in page.locator("body").inner_text()
    sign_in(second.token)
    expect(region(page, "Text").get_by_role("button")).to_have_text(["Edit", "Pin", "Archive"])

    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.context.cookies() == []


def test_memories_name_their_authors_and_a_personal_one_is_shared(visit, user, project):
    mine, theirs = user(), user()
    as_agent = {"Afterword-Origin": "agent", "Afterword-Role": "reviewer"}
    review = theirs.send("POST", "/v1/memories", {"project": project, "text": "Fees round up."}, as_agent)[1]["id"]
    mine.post(f"/v1/memories/{review}/edit", pinned=True)
    own = mine.post("/v1/memories", project=project, text="I test with -x.", scope="personal")["id"]
    theirs.post("/v1/handoffs/give", project=project, to=mine.name, text="Finish the refunds.")
    page = visit(mine, project)

    expect(region(page, f"Handoff from {theirs.name}")).to_contain_text("Finish the refunds.")
    go(page, f"{project}/memories")
    for text, facts in {
        "Prices": "sharedfrom the server's owner",
        "Fees": f"sharedfrom {theirs.name}'s agent (reviewer)",
        "I test": "personalfrom you",
    }.items():
        expect(page.get_by_role("listitem").filter(has_text=text)).to_contain_text(facts)
    go(page, f"{project}/search?q=fees")
    expect(page.get_by_role("listitem")).to_contain_text(f"from {theirs.name}'s agent (reviewer)")
    go(page, f"{project}/memories/{review}")
    expect(region(page, "History")).to_contain_text(re.compile(f"2by you.*1by {theirs.name}'s agent .reviewer."))

    go(page, f"{project}/memories/{own}")
    press(page, "Share")
    expect(page.get_by_role("button", name="No")).to_be_focused()
    assert theirs.send("GET", f"/v1/memories/{own}")[0] == 404
    press(page, "Yes, share")
    expect(page.locator(".lead")).to_contain_text("sharedfrom you")
    assert theirs.send("GET", f"/v1/memories/{own}")[0] == 200
    go(page, f"{project}/live")
    expect(page.get_by_role("listitem").filter(has_text="Fees").last).to_contain_text(f"{theirs.name}'s agent")


def test_a_reader_is_offered_only_their_own_account(visit, owner, user, project):
    reader = user("reader", teams=["web"])
    memory = owner.post("/v1/memories", project=project, text="Fees round up.")["id"]
    owner.post(f"/v1/memories/{memory}/edit", text="Fees round down.")
    owner.post("/v1/tokens", user=reader.name, label="laptop")
    page = visit(reader, f"{project}/memories/{memory}")

    expect(region(page, "History")).to_contain_text("Version 2")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    expect(menu(page)).not_to_contain_text(re.compile("Users|Audit"))
    go(page, f"{project}/audit")
    expect(page.locator("main")).to_contain_text("Only an admin")

    menu(page).get_by_role("link", name="Account").click()
    page.get_by_role("checkbox").check()
    press(page, f"Revoke {reader.name}'s laptop", "Yes, revoke")
    expect(region(page, "Tokens")).to_contain_text("1 token that ended")
    expect(page.get_by_role("form")).to_have_count(0)
    assert reader.send("GET", "/v1/me")[1]["profile"]


def test_an_admin_manages_users_tokens_and_access(visit, owner, user, project):
    other, page = user(), visit(user("admin"), f"{project}/users")
    submit(page, "Add user", name="hire", teams="@web, Q&A")
    expect(page.get_by_role("alert")).to_contain_text(re.compile('^teams cannot hold "Q&A".*small letters'))
    submit(page, "Add user", teams="@web, qa", role="reader", ttl="30d")
    expect(secret := page.get_by_label("The token for hire")).to_be_focused()
    hire = Rest(owner.url, secret.input_value())

    def account():
        found = hire.send("GET", "/v1/me")[1]
        return found["role"], found["teams"]

    assert account() == ("reader", ["web", "qa"])
    press(page, "Copy")
    expect(page.get_by_role("group", name="New token")).to_contain_text("copy it with the keyboard")
    press(page, "Done", "Change hire")
    expect(secret).to_have_count(0)
    owner.post("/v1/users/edit", name="hire", teams=["qa"])
    submit(page, "Change hire", role="member")
    expect(page.get_by_role("button", name="Change hire")).to_be_focused()
    assert account() == ("member", ["qa"])

    access = region(page, f"Access to {project}")
    submit(page, "Grant", who=other.name)
    expect(access.get_by_role("listitem")).to_have_count(1)
    assert hire.send("POST", "/v1/memories/list", {"project": project})[0] == 404
    press(page, f"Remove {other.name}", "Yes, remove")
    expect(access.get_by_role("listitem")).to_contain_text("removed")
    assert other.send("GET", "/v1/me")[0] == 401
    press(page, f"Restore {other.name}")
    expect(region(page, "People")).to_contain_text(re.compile(f"tokens stay revoked.*hold again: {project} .member."))
    press(page, f"Make a token for {other.name}")
    restored = Rest(owner.url, page.get_by_label(f"The token for {other.name}").input_value())
    assert restored.send("POST", "/v1/board", {"project": project})[0] == 200
    press(page, "Done")
    expect(region(page, "People").locator("li:focus")).to_contain_text(other.name)
    submit(page, "Grant", who="@qa", role="reader")
    expect(access).to_contain_text("hire (reader)")

    submit(page, "Make token", user="hire", label=MARKUP)
    expect(region(page, "Tokens")).to_contain_text(MARKUP)
    press(page, f"Withdraw the grant to {other.name}", "Yes, withdraw")
    expect(access.get_by_role("listitem")).to_have_count(1)
    press(page, "Withdraw the grant to @qa", "Change hire")
    expect(access).to_contain_text("With no grant left, it is open to admins only.")
    check_accessible(page)
    second = Rest(owner.url, secret.input_value())
    press(page, "Yes, withdraw", f"Revoke hire's {MARKUP}", "Yes, revoke")
    expect(access).to_contain_text("It is open to admins only.")
    assert hire.send("POST", "/v1/memories/list", {"project": project})[0] == 404
    press(page, "Open to every user", "Yes, open it")
    expect(access).to_contain_text("hire (member)")
    expect(page.get_by_role("button", name=f"Revoke hire's {MARKUP}")).to_have_count(0)
    assert [each.send("GET", "/v1/me")[0] for each in (hire, second)] == [200, 401]


def test_a_chosen_user_stays_chosen_when_the_list_changes(visit, owner, user, project):
    chosen, page = user(), visit(user("admin"), f"{project}/users")
    lists = [page.locator(f"select[name={name}]") for name in ("who", "user")]
    untouched = lists[1].input_value()
    lists[0].select_option(chosen.name)

    submit(page, "Add user", name="aaron")
    expect(lists[0].locator("option").first).to_have_text("aaron")
    assert [each.input_value() for each in lists] == [chosen.name, untouched]
    lists[1].select_option(chosen.name)
    press(page, f"Remove {chosen.name}", "Yes, remove")

    for each, button in zip(lists, ("Grant", "Make token"), strict=True):
        expect(each).to_have_value("")
        press(page, button)
        expect(each).to_be_focused()  # The browser asks for a choice, and sends nothing.
    assert owner.post("/v1/access", project=project)["grants"] == {}


def test_a_stale_page_does_not_undo_another_admins_change_of_access(visit, owner, user, project):
    first, second, third = user(), user(), user()
    owner.post("/v1/access", project=project, grants={first.name: "member", second.name: "member"})
    page = visit(user("admin"), f"{project}/users")
    access = region(page, f"Access to {project}")
    page.route("**/v1/stream?*", lambda route: route.fulfill(status=409))  # So that it hears of no change.
    page.reload()

    press(page, f"Withdraw the grant to {first.name}")
    owner.post("/v1/access", project=project, changes={second.name: None})
    press(page, "Yes, withdraw")
    expect(access).to_contain_text("It is open to admins only.")
    press(page, "Open to every user")
    owner.post("/v1/access", project=project, changes={third.name: "reader"})
    press(page, "Yes, open it")

    expect(access.get_by_role("alert")).to_contain_text("was changed meanwhile")
    expect(access.get_by_role("listitem")).to_have_text([re.compile(third.name)])


def test_signing_out_ends_the_sign_in_and_clears_every_window(visit, user, project):
    mine = user()
    mine.post("/v1/memories", project=project, text="I dread the narwhal.", scope="personal")
    page = visit(mine, f"{project}/memories")
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("main")).to_contain_text("narwhal")
    [cookie] = page.context.cookies()
    copied = {
        "Authorization": "",
        "Cookie": f"{cookie['name']}={cookie['value']}",
        "Afterword-Viewer-Key": page.evaluate("localStorage.getItem('viewer-key')"),
    }
    assert mine.send("GET", "/v1/me", headers=copied)[0] == 200

    press(page, "Sign out")

    for each in (page, other):
        expect(each.locator("h1")).to_have_text("Sign in")
        assert "narwhal" not in each.content() and project not in each.locator("body").inner_text()
    assert mine.send("GET", "/v1/me", headers=copied)[0] == 401


def test_over_plain_http_the_form_sends_a_token_only_once_the_network_is_trusted(visit, user):
    page, sent = visit(mine := user(), signed_in=False), []
    page.add_init_script("Object.defineProperty(window, 'isSecureContext', {value: false})")
    page.reload()
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))

    page.get_by_label("Your token").fill(mine.token)
    press(page, "Sign in")
    expect(trust := page.get_by_label("I trust this network")).to_be_focused()
    assert sent == []
    trust.check()
    press(page, "Sign in")

    expect(page.get_by_role("group", name="Signed in")).to_contain_text(mine.name)


def test_a_corrected_memory_names_both_people_and_its_title_can_be_put_right(visit, user, project):
    mine, theirs = user(), user()
    id = theirs.post("/v1/memories", project=project, text="Refunds take a week.")["id"]
    page = visit(mine, f"{project}/memories/{id}")
    press(page, "Edit", "Change the title")
    page.get_by_label("Title").fill("Refund times")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Refund times")

    press(page, "Edit")
    page.get_by_label("Title").fill(MARKUP)
    theirs.post(f"/v1/memories/{id}/edit", title="Waiting times")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed the title meanwhile, to “Waiting times”")
    check_accessible(page)
    press(page, "Save")

    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(region(page, "Where it came from")).to_contain_text(f"saved by {theirs.name} on")
    for route in (f"memories/{id}", "memories", "search?q=refunds"):
        go(page, f"{project}/{route}")
        expect(page.locator("main")).to_contain_text(f"from {theirs.name}just nowchanged by youjust now")


def test_each_button_of_a_conflict_stands_with_the_memory_that_it_keeps(visit, user, project):
    mine = user()
    page = visit(mine, f"{project}/memories")
    for subject, group, button, expected in (
        ("Refunds", "This memory", "Keep this memory", ["active", "superseded"]),
        ("Payouts", "The other", "Keep the other", ["superseded", "active"]),
        ("Returns", None, "Both hold", ["active", "active"]),
    ):
        other, this = (
            mine.post(
                "/v1/memories", project=project, text=f"{subject} take {days} days.", key=subject, confidence=sure
            )
            for days, sure in ((14, 0.9), (30, 0.5))
        )
        go(page, f"{project}/memories/{this['id']}")
        expect(rival := region(page, "Text").get_by_role("link")).to_have_text(f"“{subject} take 14 days.”")
        expect(rival).to_have_attribute("href", f"#/{project}/memories/{other['id']}")
        expect(page.get_by_role("group", name="This memory")).to_contain_text("30 days")
        expect(page.get_by_role("group", name="The other")).to_contain_text("14 days")

        press(page.get_by_role("group", name=group) if group else page, button)

        expect(region(page, "In conflict with")).to_have_count(0)
        expect(page.locator("main")).to_be_focused()
        assert [mine.send("GET", f"/v1/memories/{each['id']}")[1]["status"] for each in (this, other)] == expected


def test_the_audit_log_is_filtered_paged_and_exported_whole(visit, owner, user, project):
    writer, formula = user(), '=1+1, "so"'
    events = [
        {"id": f"{project}-{n}", "project": project, "session": f"s{n}", "agent": "codex", "kind": "tool", "text": "ls"}
        for n in range(102)
    ]
    writer.post("/v1/events", events=events)
    owner.post("/v1/memories", project=project, text=f"{MARKUP} {formula}")
    owner.post("/v1/access", project=project, grants={"@everyone": "member"})
    page = visit(user("admin"), f"{project}/audit")
    rows = page.locator("tbody tr")

    def exported(kind):
        with page.expect_download() as started:
            press(page, f"Export as {kind}")
        return started.value.path().read_text("utf-8-sig").splitlines()

    page.get_by_role("combobox", name="User").select_option(writer.name)
    page.get_by_role("combobox", name="Action").select_option("session")
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(2)
    expect(rows.get_by_role("link")).to_have_count(0)  # Sessions are personal.
    whole = owner.post("/v1/audit", user=writer.name, action="session", limit=500)["entries"]
    assert [json.loads(line) for line in exported("JSON lines")] == whole

    go(page, f"{project}/audit?project={project}&user=local")
    expect(rows).to_have_count(4)
    check_accessible(page)
    details = [row["detail"] for row in csv.DictReader(exported("CSV"))]
    assert details[:2] == ["'@everyone: member", f"version 1, active: {MARKUP} {formula}"]
    page.get_by_label("Text").fill("ONERROR")
    expect(rows).to_have_text([re.compile(f"the server's owner.*{re.escape(MARKUP)}")])
    page.get_by_label("To", exact=True).fill("2001-01-01")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("To", exact=True).fill("")
    rows.get_by_role("link").click()
    expect(region(page, "Text")).to_contain_text(formula)


def test_an_open_tab_follows_changes_of_role_and_access(visit, owner, user, project):
    mine = user()
    id = mine.post("/v1/memories", project=project, text="Refunds take a week.")["id"]
    page = visit(mine, f"{project}/memories/{id}")
    buttons = region(page, "Text").get_by_role("button")

    owner.post("/v1/users/edit", name=mine.name, role="reader")
    expect(buttons).to_have_count(0)
    owner.post("/v1/access", project=project, grants={})
    expect(page.locator("main")).not_to_contain_text("Refunds")
    owner.post("/v1/users/edit", name=mine.name, role="admin")
    expect(buttons).to_have_text(["Edit", "Pin", "Archive"])
    expect(menu(page)).to_contain_text("Audit log")
    owner.post("/v1/users/edit", name=mine.name, removed=True)

    expect(page.locator("main")).to_contain_text(f"You were signed out. The user {mine.name} was removed")


def test_no_page_of_memories_is_empty(visit, owner, project):
    def save(numbers):
        for number in numbers:
            owner.post("/v1/memories", project=project, text=f"Note {number}", type="task")

    save(range(49))
    page = visit(owner, f"{project}/memories")
    expect(page.get_by_role("listitem")).to_have_count(50)
    expect(page.get_by_role("link", name="Older")).to_have_count(0)

    save([49])
    page.get_by_role("link", name="Older").press("Enter")
    expect(page.get_by_role("listitem")).to_contain_text(["Prices are integer cents."])
    expect(page.get_by_role("navigation", name="Pages")).to_have_text("Newest")
    expect(page.locator("main")).to_be_focused()


def test_a_single_user_sees_nothing_of_teams_until_their_machine_connects(machine, visit, owner, user):
    reader, rest = user("reader"), machine.rest()
    owner.post("/v1/memories", project="joined", text="Prices are integer cents.")
    rest.post("/v1/memories", project="own", text="I test with -x.", scope="personal")
    page = visit(rest, "own/memories")

    expect(page.get_by_role("listitem")).to_contain_text("from you")
    expect(page.locator("body")).not_to_contain_text(re.compile("personal|shared|Sign out|Users|Account|Audit"))
    expect(menu(page)).to_contain_text("Board")

    assert machine.run("connect", owner.url, input=reader.token.encode()).returncode == 0
    machine.json("share", "--project=joined")
    page.reload()
    expect(page.get_by_role("group", name="Signed in")).to_contain_text(f"{reader.name} reader at 127.0.0.1")
    go(page, "joined/memories")
    page.get_by_role("link", name="Prices").click()
    expect(page.locator(".lead")).to_contain_text("sharedfrom the home server's owner")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    menu(page).get_by_role("link", name="Account").click()
    expect(region(page, "You")).to_contain_text(reader.name)

    owner.post("/v1/users/edit", name=reader.name, role="admin")
    machine.json("sync")
    expect(region(page, "Access to joined")).to_contain_text("open to every user")
    go(page, "joined/board")
    submit(page, "Lease", resource="docs")
    expect(region(page, "Leased files")).to_contain_text("held by you")
    menu(page).get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row", name=f"the server's owner user {reader.name} admin")).to_be_visible()
