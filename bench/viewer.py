"""Each view in real Chromium, with a small store and a large one, interleaved. Usage: python bench/viewer.py"""

import itertools
import random
import statistics
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from harness import ROOT, known_words, scratch, table

sys.path.append(str(ROOT))
from tests.helpers.browser import chromium, settled

# Events and memories.
SIZES = ((1000, 1000), (100_000, 10_000))
EVENTS_OF_A_SESSION = 50
ROUNDS = 7


def fill(place, events, memories):
    """The routes to look at. Nine events in ten are tool calls; one memory in ten has an anchor, and one a link."""
    chance, vocabulary = random.Random(1), known_words()[:3000]

    def words(count):
        return " ".join(chance.choices(vocabulary, k=count))

    (place.repo / "app.py").write_text("pass\n")
    last = place.command("remember", "Never push to main.", "--pin")["id"]
    place.connect()
    for number in range(memories - 1):
        extra = [{"files": ["app.py"]}, {"links": [{"type": "relates-to", "to": last}]}, {"type": "lesson"}, *[{}] * 7]
        last = place.rest(
            "POST", "/v1/memories", project="shop", text=f"Note {number}: {words(25)}", **extra[number % 10]
        )["id"]
    start = datetime.now(UTC) - timedelta(days=29)
    made = (
        {
            "id": str(number),
            "project": "shop",
            "session": f"s{number // EVENTS_OF_A_SESSION}",
            "kind": {0: "prompt", 19: "reply"}.get(number % 25, "tool"),
            "time": (start + timedelta(days=29) * number / events).isoformat(),
            "text": words(30),
        }
        for number in range(events)
    )
    while batch := list(itertools.islice(made, 1000)):
        place.rest("POST", "/v1/events", events=batch)
    place.settle()
    return {
        "Home": "",
        "Search": f"search?q={' '.join(vocabulary[500:504])}",
        "Memories": "memories",
        "A memory": f"memories/{last}",
        "Sessions": "sessions",
        "A replay": "sessions/s3",
        "Live": "live",
        "Graph": "graph",
        "Charts": "charts",
    }


def main():
    times = defaultdict(list)
    with ExitStack() as stack:
        browser, stores = stack.enter_context(chromium()), []
        for size in SIZES:
            routes = fill(place := stack.enter_context(scratch()), *size)
            (page := browser.new_page()).goto(place.command("ui", "--no-open")["url"])
            stores.append((size, page, page.url, routes))
        for _, view, (size, page, home, own) in itertools.product(range(ROUNDS), routes, stores):
            page.goto("about:blank")
            began = time.perf_counter()
            page.goto(f"{home}/{own[view]}")
            settled(page)
            page.locator(".feed li" if view == "Live" else "main .card").first.wait_for()
            times[view, size].append(time.perf_counter() - began)
    medians = {view: [1000 * statistics.median(times[view, size]) for size in SIZES] for view in routes}
    header = [f"{events:,} events, {memories:,} memories: ms" for events, memories in SIZES]
    table(
        ["View", *header, "Ratio"],
        [[view, small, large, f"{large / small:.2f}"] for view, (small, large) in medians.items()],
    )


if __name__ == "__main__":
    main()
