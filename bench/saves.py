"""The time until a saved memory is acknowledged, against a single event with the same text. Both are flushed."""

import argparse
import statistics
import time

from scale import writer

from harness import percentile, scratch, table

WARM_UP = 20


def timed(place, path, **body):
    start = time.perf_counter()
    place.rest("POST", path, **body)
    return 1000 * (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--saves", type=int, default=500)
    texts = writer()(WARM_UP + parser.parse_args().saves)
    events, memories = [], []
    with scratch() as place:
        # In turns, so that the work which follows an acknowledgement slows both alike.
        for number, text in enumerate(texts):
            event = {"id": f"e{number}", "project": "shop", "agent": "bench", "session": "one", "kind": "tool"}
            events.append(timed(place, "/v1/events", events=[event | {"text": text}]))
            memories.append(timed(place, "/v1/memories", project="shop", text=text))
    rows = []
    for name, times in (("A single event", events[WARM_UP:]), ("A memory", memories[WARM_UP:])):
        ratio = statistics.median(times) / statistics.median(events[WARM_UP:])
        rows.append([name, statistics.median(times), percentile(times, 95), f"{ratio:.2f}"])
    table(["Saved", "p50 ms", "p95 ms", "p50 ÷ event"], rows)


if __name__ == "__main__":
    main()
