"""A small invented project, for the viewer's tests and the README's picture. Run this file to take that picture."""

import tempfile
from datetime import timedelta
from pathlib import Path

from afterword.model.memory import AGENT

from tests.helpers.browser import chromium, settled
from tests.helpers.inside import Inside
from tests.helpers.machine import Machine

FAILURE = "FAILED tests/test_refunds.py::test_half_cents - AssertionError: 500 != 501\n1 failed, 41 passed"


def fill(machine):
    """Before its server starts. Returns the memories by a name."""
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        fill(machine := Machine(Path(folder)))
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.goto(machine.json("ui", "--no-open")["url"])
        settled(page)
        page.screenshot(path=Path(__file__).parents[2] / "docs/viewer.png")
        machine.close()
