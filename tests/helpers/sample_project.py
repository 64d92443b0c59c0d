"""A small invented project, for the viewer's tests and the README's picture. Run this file to take that picture."""

import tempfile
from datetime import timedelta
from pathlib import Path

from afterword.episodes.ops.episodes import list_episodes
from afterword.episodes.ops.findings import pin_finding
from afterword.episodes.ops.read import read_episode
from afterword.model.memory import AGENT

from tests.helpers.browser import chromium, settled
from tests.helpers.inside import Inside
from tests.helpers.machine import Machine

CAUSE = "The cause is that the payment provider sends a webhook again if `/hooks/paid` takes over 5 seconds."
FAILURE = "FAILED tests/test_refunds.py::test_half_cents - AssertionError: 500 != 501\n1 failed, 41 passed"


def fill(machine, *, with_more_work=False):
    """Before its server starts. Returns the memories by a name."""
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
    if with_more_work:
        add_earlier_work(inside)
    (code := machine.repo / "refunds.py").write_text("def refund(price, share):\n    return price * share\n")
    remember = inside.remember
    saved = {
        "money": remember("Prices are integer cents, never floats.", type="decision", pinned=True),
        "anchored": remember(
            "refund() rounds down, so the shop keeps half cents.", files=["refunds.py"], symbol="refund"
        ),
        "old": remember("The refund window is 30 days.", key="refund.window", actor=AGENT),
        "new": remember("The refund window is 14 days.", key="refund.window", actor=AGENT),
        "page": remember(
            "# Payouts\n\nSellers are paid **weekly** by `payout_job` in payouts.py.\n\n- Fees come off first\n"
            "- Refunds come off the next payout\n\nSee [[Prices are integer cents, never floats.]]",
            type="architecture",
        ),
    }
    code.write_text("def refund(price, share):\n    return int(price * share)\n")
    first = inside.session("first", ago=timedelta(days=2))
    first.start()
    first.prompt("Set up the checkout page. Always use pnpm.")
    first.fails("npm install", 'npm error Unsupported URL Type "workspace:"')
    first.passes("pnpm install", "Done in 4.1s")
    first.reply("The checkout page builds. Next I'll look at the totals.")
    inside.settle()
    second = inside.session("second", agent="codex", ago=timedelta(minutes=25))
    second.start()
    second.prompt("Partial refunds are off by a cent. Make the refund tests pass.")
    second.tool("Bash", FAILURE, command="pytest")
    second.tool("apply_patch", command="*** Update File: refunds.py\n+    return round(price * share)")
    second.tool("Bash", FAILURE, command="pytest")
    second.reply(
        "round() didn't work, because it rounds halves to even. Next I'll use math.ceil. Should fees round up too?"
    )
    inside.settle()
    inside.store.close()
    return saved


def add_earlier_work(inside):
    """Two finished episodes, one with a pinned finding, and an open one that went from one agent to another."""
    webhooks = inside.session("webhooks", agent="codex", ago=timedelta(days=6))
    webhooks.prompt("Find out why customers get two receipts")
    webhooks.tool("apply_patch", command="*** Update File: webhooks.py\n+    if seen(event.id): return")
    webhooks.reply(
        f"{CAUSE}\n\nI store each event's id in `seen_events`, because a restart would empty a set in memory."
    )
    commit(webhooks, "7c41e09", "Send one receipt for each payment")
    [source] = inside.do(read_episode, id=inside.do(list_episodes).episodes[0].id).sources
    inside.do(pin_finding, id=source.findings[0].id)

    stock = inside.session("stock", ago=timedelta(days=4))
    stock.prompt("Show stock levels on the product page")
    stock.edit("templates/product.html")
    stock.edit("stock.py")
    commit(stock, "b93d5f2", "Show how many items are left")

    export = inside.session("export", ago=timedelta(hours=27))
    export.prompt("Export the invoices as one PDF a month")
    export.edit("invoices/export.py")
    export.reply("The monthly PDF is written. The totals page is still missing.")
    export.prompt("No, the accountant wants CSV. Drop the PDF.")
    export.edit("invoices/export.py")
    resumed = inside.session("export-again", agent="codex", ago=timedelta(hours=22))
    resumed.prompt("Carry on with the invoices export")
    resumed.tool("apply_patch", command="*** Update File: invoices/export.py\n+    writer.writerows(rows)")
    resumed.reply("Each month is a CSV file now. Next I'll add the VAT column.")
    inside.settle()


def commit(session, hash, subject):
    session.passes(f"git commit -am '{subject}'", f"[main {hash}] {subject}\n 2 files changed")
    session.reply("Committed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        fill(machine := Machine(Path(folder)), with_more_work=True)
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.goto(machine.json("ui", "--no-open")["url"])
        settled(page)
        page.screenshot(path=Path(__file__).parents[2] / "docs/viewer.png")
        machine.close()
