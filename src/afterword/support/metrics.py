"""Counts one server's requests, and renders its metrics in Prometheus's text format.

Labels are not escaped, so their values come from the code, never from a request.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, math.inf)
FAMILIES = {
    "requests_total": ("counter", "Requests on the port, by route and status."),
    "request_seconds": ("histogram", "Time until a reply on the port begins."),
    "search_cache_total": ("counter", "Searches that the shared cache could answer, and could not."),
    "store_writable": ("gauge", "Whether this server can write to the store."),
    "cache_up": ("gauge", "Whether this server can use the shared cache."),
    "embedding_up": ("gauge", "Whether this server has no trouble with its embedding model."),
    "waiting_sessions": ("gauge", "Sessions in the store whose page is not up to date."),
    "waiting_passages": ("gauge", "Passages in the store that have no vector yet."),
    "cpu_seconds_total": ("counter", "CPU time of this server's process."),
}


class Metrics:
    def __init__(self) -> None:
        self._samples: dict[str, defaultdict[str, float]] = {family: defaultdict(float) for family in FAMILIES}
        self._lock = threading.Lock()

    def count(self, family: str, **labels: object) -> None:
        """Add one to a counter."""
        with self._lock:
            self._samples[family][_format_labels(labels)] += 1

    def observe(self, family: str, seconds: float, **labels: object) -> None:
        """Add a duration to a histogram."""
        samples, (*buckets, total, count) = self._samples[family], _histogram(**labels)
        with self._lock:
            for bucket, bound in zip(buckets, _BOUNDS, strict=True):
                samples[bucket] += 1 if seconds <= bound else 0
            samples[total] += seconds
            samples[count] += 1

    def text(self, readings: Mapping[str, float]) -> str:
        """Render all metrics. `readings` are the values of those that are not counted here."""
        lines = []
        with self._lock:
            for family, (kind, meaning) in FAMILIES.items():
                name = f"afterword_{family}"
                samples = {"": readings[family]} if family in readings else self._samples[family]
                if samples:
                    lines += [f"# HELP {name} {meaning}\n", f"# TYPE {name} {kind}\n"]
                    lines += [f"{name}{rest} {float(value)}\n" for rest, value in samples.items()]
        return "".join(lines)


@cache
def _histogram(**labels: object) -> list[str]:
    """Return the ends of a histogram's sample names: each bucket's, the sum's and the count's."""
    limits = ("+Inf" if bound == math.inf else bound for bound in _BOUNDS)
    buckets = ["_bucket" + _format_labels({**labels, "le": limit}) for limit in limits]
    return [*buckets, f"_sum{_format_labels(labels)}", f"_count{_format_labels(labels)}"]


def _format_labels(labels: Mapping[str, object]) -> str:
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
