"""Schemathesis against the OpenAPI description, on a real server in the scratch folder."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.helpers.machine import DIRECT, Machine, Rest

_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,"
    "response_schema_conformance,unsupported_method"
)


def run(scratch, seconds, seed, role, *, on_postgres):
    with ExitStack() as stack:
        machine = Machine(scratch / "machine")
        machine.env["AFTERWORD_RATE_LIMIT"] = "0"
        if on_postgres:
            from tests.helpers.services import Postgres

            stack.callback((cluster := Postgres(scratch)).stop)
            machine.env["AFTERWORD_DATABASE_URL"] = cluster.database()
        stack.callback(machine.close)
        owner = machine.rest()
        known = _furnish(owner)
        token = owner.token if role == "owner" else owner.post("/v1/users", name="fuzzer", role=role)["token"]
        ids = {} if role == "reader" else _furnish_own(Rest(owner.url, token))
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", owner.url),
            *("--header", f"Authorization: Bearer {token}", "--checks", _CHECKS, "--max-response-time", "10"),
            *("--phases", "coverage,fuzzing", "--max-time", str(seconds), "--seed", str(seed), "--max-examples", "30"),
            *("--exclude-path", "/v1/stream"),  # Its answer has no end.
            *("--no-shrink", "--continue-on-failure", "--suppress-health-check", "all", "--warnings", "off"),
        ]
        Path("openapi.json").write_text(json.dumps(_strict(owner.send("GET", "/openapi.json")[1])))
        hooks = {"SCHEMATHESIS_HOOKS": "fuzz.api_hooks", "FUZZ_KNOWN": json.dumps([known, ids])}
        status = subprocess.run(command, env=os.environ | hooks).returncode
        machine.settle()
        _report_reach(owner)
        return _report_log(machine.home.log) or _report_health(owner) or status


def _strict(description):
    """With a default response, every status would count as documented."""
    for methods in description["paths"].values():
        for entry in methods.values():
            del entry["responses"]["default"]
    return description


def _report_reach(rest):
    request = urllib.request.Request(f"{rest.url}/metrics", headers={"Authorization": f"Bearer {rest.token}"})
    with DIRECT.open(request) as response:
        counts = re.findall(r'requests_total{route="(.*)",status="(\d+)"} (\d+)', response.read().decode())
    statuses = Counter()
    for _, status, count in counts:
        statuses[status] += int(count)
    never = {route for route, _, _ in counts} - {route for route, status, _ in counts if status == "200"}
    print(f"Answers: {dict(sorted(statuses.items()))}. Routes that never gave 200: {sorted(never)}")


def _furnish(rest):
    """Values that name something, by field. With made-up ones alone, most requests would end at a 404."""
    events = [
        {"id": kind, "project": "shop", "session": "s1", "kind": kind, "text": "Fix it"} for kind in ("prompt", "reply")
    ]
    rest.post("/v1/events", events=events)
    memories = [
        rest.post("/v1/memories", project="shop", text=f"The port is {n}.", key="port")["id"] for n in (1, 2, 3)
    ]
    for title in ("Build", "Ship"):
        rest.post("/v1/tasks", project="shop", title=title)
    rest.post("/v1/users", name="dana")
    rest.post("/v1/snapshots", name="first")
    rest.post("/v1/routines", project="shop", name="first", steps=[{"key": "a", "title": "A"}])
    tasks = [each["id"] for each in rest.post("/v1/board", project="shop")["tasks"]]
    return {
        "project": ["shop"],
        "id": memories + tasks,
        "rival": memories,
        "around": memories,
        "session": ["s1"],
        "name": ["first", "dana"],
        "user": ["dana"],
        "to": ["dana"],
        "ttl": ["1h"],
        "resource": tasks,
    }


def _furnish_own(rest):
    """Ids by the start of the routes that take them. The caller makes them, since nobody else sees its episodes."""
    texts = {
        "prompt": "Find out why the checkout test fails.",
        "tool": "pytest tests/test_checkout.py",
        "reply": "The root cause is that `total()` in cart.py rounds each price before it adds them up.",
    }
    events = [{"id": f"own-{kind}", "session": "s2", "kind": kind, "text": text} for kind, text in texts.items()]
    rest.post("/v1/events", events=[event | {"project": "shop"} for event in events])
    [episode] = rest.post("/v1/episodes/list", project="shop", session="s2")["episodes"]
    sources = rest.post("/v1/episodes/read", project="shop", id=episode["id"])["sources"]
    return {
        "/v1/tasks/": [rest.post("/v1/tasks", project="shop", title=f"Task {n}")["id"] for n in range(5)],
        "/v1/checkpoints/": [rest.post("/v1/checkpoints", project="shop", title="CI")["id"]],
        "/v1/episodes/": [episode["id"]],
        "/v1/findings/": [finding["id"] for source in sources for finding in source["findings"]],
    }


def _report_log(log):
    """Work in the background can fail on what a request left behind."""
    text = "".join(path.read_text(errors="replace") for path in sorted(log.parent.glob(f"{log.name}*")))
    if failures := text.count("Traceback (most recent call last)"):
        print(f"The server logged {failures} failures:\n{text[-60_000:]}")
    return int(bool(failures))


def _report_health(rest):
    status, reply = rest.send("POST", "/v1/search", {"query": "port", "all_projects": True})
    print(f"A search of all projects afterwards: {status}")
    return int(status != 200 or "results" not in reply)
