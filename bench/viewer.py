"""Each view in real Chromium, with a small store and a large one, interleaved. Usage: python bench/viewer.py"""

import argparse
import itertools
import random
import statistics
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from harness import ROOT, known_words, own_cpu_seconds, scratch, table

sys.path.append(str(ROOT))
from tests.helpers.browser import chromium, settled

# The small store's events, and its memories.
SMALL = 1000
EVENTS_OF_A_SESSION = 50


def fill(place, events, memories):
    """The routes to look at. Nine events in ten are tool calls; one memory in ten has an anchor, and one a link."""
    chance, vocabulary = random.Random(1), known_words()[:3000]

    def words(count):
        return " ".join(chance.choices(vocabulary, k=count))

    (place.repo / "app.py").write_text("pass\n")
    last = place.command("remember", "Never push to main.", "--pin")["id"]
    (place.repo / "moved.py").write_text("pass\n")
    place.command("remember", "This one waits for review.", "--file", "moved.py")
    (place.repo / "moved.py").write_text("print()\n")
    place.connect()
    for number in range(memories - 2):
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
    place.timed(
        [place.home.hook_launcher, "claude-code", "SessionStart"], {"session_id": "new", "cwd": str(place.repo)}
    )
    place.settle()
    place.pid = place.rest("GET", "/v1/status")["pid"]
    [episode] = place.rest("POST", "/v1/episodes/list", project="shop", session="s3", limit=1)["episodes"]
    week = "&".join(f"{name}={start + timedelta(days=days):%Y-%m-%d}" for name, days in (("since", 15), ("until", 21)))
    return {
        "Home": "",
        "Timeline": "episodes",
        "An earlier week": f"episodes?{week}",
        "An episode": f"episodes/{episode['id']}",
        "Review": "review",
        "Told": "told",
        "What one was told": "told/new",
        "Search": f"search?q={' '.join(vocabulary[500:504])}",
        "Memories": "memories",
        "A memory": f"memories/{last}",
        "Sessions": "sessions",
        "A replay": "sessions/s3",
        "Live": "live",
        "Graph": "graph",
        "Charts": "charts",
    }


def load(page, url, view):
    """Seconds from a blank page until the view has its data."""
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(url)
    settled(page)
    page.locator(".feed li" if view == "Live" else "main .card").first.wait_for()
    seconds = time.perf_counter() - began
    assert not page.get_by_role("alert").count(), view
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000, help="of the large store")
    parser.add_argument("--memories", type=int, default=3000, help="of the large store")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--views", nargs="+", metavar="VIEW", help="only these, as the table names them")
    parser.add_argument("--vectors", action="store_true", help="search by meaning too, which takes minutes to prepare")
    arguments = parser.parse_args()
    sizes = (SMALL, min(SMALL, arguments.memories)), (arguments.events, arguments.memories)
    times, cpu = defaultdict(list), defaultdict(float)
    with ExitStack() as stack:
        browser, stores = stack.enter_context(chromium()), []
        for size in sizes:
            place = stack.enter_context(scratch(**({} if arguments.vectors else {"embedding": "none"})))
            routes = fill(place, *size)
            (page := browser.new_page()).goto(place.command("ui", "--no-open")["url"])
            settled(page)
            stores.append((size, place, page, page.url, routes))
        views = arguments.views or list(routes)
        for _, view, (size, place, page, home, own) in itertools.product(range(arguments.rounds), views, stores):
            used = own_cpu_seconds(place.pid)
            times[view, size].append(load(page, f"{home}/{own[view]}", view))
            cpu[view, size] += own_cpu_seconds(place.pid) - used
    rows = []
    for view in views:
        small, large = (1000 * statistics.median(times[view, size]) for size in sizes)
        used = " and ".join(f"{1000 * cpu[view, size] / arguments.rounds:.0f}" for size in sizes)
        rows.append([view, small, large, f"{large / small:.2f}", used])
    header = [f"{events:,} events, {memories:,} memories: ms" for events, memories in sizes]
    table(["View", *header, "Ratio", "The servers' CPU: ms"], rows)


if __name__ == "__main__":
    main()
