"""Past each limit the refusal is quick and clear. The server is a real process, with its memory and CPU time capped."""

import json
import os
import re
import resource
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from pathlib import Path
from pkgutil import resolve_name
from urllib.parse import urlsplit

import pytest

from afterword.hook.bridge import MAX_MESSAGE_BYTES
from afterword.hook.client import MAX_PAYLOAD_BYTES
from afterword.hook.transport import HOOK_SOCKET, _send_and_receive, caller_headers, exchange, to_hex
from afterword.server import connections
from afterword.server.connections import MAX_HEAD
from afterword.server.http import MAX_BODY, MAX_VALUES
from afterword.server.stream import MAX_STREAMS

from tests.helpers.hosted import Hosted
from tests.helpers.machine import Machine, eventually

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it caps another process, as only Linux can")
MIB = 2**20
MEMORY, CPU_SECONDS, DESCRIPTORS = 1024 * MIB, 60, 400
KEPT = "Prices are integer cents."
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("capped"))
    caps = ["prlimit", f"--data={MEMORY}", f"--cpu={CPU_SECONDS}", f"--nofile={DESCRIPTORS}"]
    machine.env |= {"OPENBLAS_NUM_THREADS": "1"}
    started = [*caps, str(machine.home.hook_launcher), "claude-code", "SessionStart"]
    subprocess.run(started, input=b"{}", env=machine.env, check=True)
    machine.api, machine.caps = machine.rest(), caps
    machine.pid = int((machine.home.root / "run/server.lock").read_text())
    assert resource.prlimit(machine.pid, resource.RLIMIT_DATA) == (MEMORY, MEMORY)
    machine.json("remember", KEPT)
    yield machine
    machine.close()


@pytest.fixture
def capped(running):
    """Afterwards it is the same process, it has lost nothing, it writes, and it has logged no failure."""
    yield running
    assert int((running.home.root / "run/server.lock").read_text()) == running.pid
    assert running.api.post("/v1/search", project="shop", query="cents")["results"][0]["text"] == KEPT
    running.api.post("/v1/memories", project="other", text=os.urandom(4).hex())
    assert "Traceback" not in running.home.log.read_text()


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)


def head(rest, line="POST /v1/events", **fields):
    named = {"Host": "localhost", "Authorization": f"Bearer {rest.token}"} | fields
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in named.items())
    return f"{line} HTTP/1.1\r\n{lines}\r\n".encode()


def answer(sock):
    with closing(HTTPResponse(sock)) as response:
        response.begin()
        return response.status, response.read().decode()


def flood(url, start, piece):
    """It sends until the server hangs up, which it must."""
    with connect(url) as sock:
        sock.sendall(start)
        with pytest.raises(ConnectionError):
            for _ in range(1024 * MIB // len(piece)):
                sock.sendall(piece)
        return answer(sock)


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(capped):
    with connect(capped.api.url) as sock:
        sock.sendall(head(capped.api, Content_Length=2**40))
        status, text = answer(sock)

    assert status == 413 and "larger than 32 MiB" in text


def test_a_client_that_sends_all_of_it_first_still_reads_the_refusal(capped):
    status, reply = capped.api.send("POST", "/v1/events", b" " * (2 * MAX_BODY))

    assert status == 413 and "larger than 32 MiB" in reply["detail"]


@pytest.mark.parametrize(("path", "status"), [("/v1/events", 413), ("/sign-in", 413), ("/mcp", 413), ("/nowhere", 404)])
def test_a_body_without_end_is_refused_and_cut_off(capped, path, status):
    start = head(capped.api, f"POST {path}", Transfer_Encoding="chunked", Content_Type="application/json")

    assert flood(capped.api.url, start, b"100000\r\n%s\r\n" % (b" " * MIB))[0] == status


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        (b"GET /", b"a"),
        (b"GET / HTTP/1.1\r\nCookie: ", b"a"),
        (b"GET / HTTP/1.1\r\n", b"A: b\r\n"),
        (b"POST /sign-in HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", b"Trailer: b\r\n"),
    ],
)
def test_a_head_without_end_is_refused(capped, start, piece):
    with connect(capped.api.url) as sock:
        sock.sendall(start + piece * MIB)
        status, text = answer(sock)

    assert status == 431 and "64 KiB" in json.loads(text)["detail"]


def test_a_large_head_within_the_limit_is_served_again_and_again(capped):
    with connect(capped.api.url) as sock:
        for _ in range(3):
            sock.sendall(head(capped.api, "GET /v1/me", Cookie="a" * (MAX_HEAD - 200)))
            assert answer(sock)[0] == 200


def test_what_is_not_http_gets_problem_details(capped):
    with connect(capped.api.url) as sock:
        sock.sendall(b"\x16\x03\x01 hello")

        assert json.loads(answer(sock)[1])["status"] == 400


def test_requests_whose_answers_nobody_reads_do_not_pile_up(capped):
    with connect(capped.api.url) as sock, pytest.raises(ConnectionError):
        for _ in range(1000):
            sock.sendall(b"GET /ui/app.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 5000)


def test_many_large_bodies_at_once_are_not_all_held(capped):
    with ExitStack() as stack:
        sockets = [stack.enter_context(connect(capped.api.url)) for _ in range(10)]
        for sock in sockets:
            sock.sendall(head(capped.api, Content_Length=MAX_BODY) + b" " * (MAX_BODY - 1))

        assert answer(sockets[-1])[0] == 503
        assert capped.api.post("/v1/search", project="shop", query="cents")["results"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (lambda: b'{"events": ' + b"[" * 900_000, 400, "nested too deeply"),
        (lambda: b'{"events": ' + b'{"a":' * 900 + b"1" + b"}" * 901, 400, "Expected `array`"),
        (lambda: b'{"events": [' + b"[]," * (MAX_BODY // 3 - 10) + b"[]]}", 413, "1,000,000 JSON values"),
        (lambda: b'{"events": ' + b"9" * MIB + b"}", 400, "not JSON"),
        (lambda: b'{"%s": 1}' % (b"a" * MIB), 400, "unknown field"),
    ],
)
def test_json_of_a_costly_shape_is_refused_in_few_words(capped, body, status, words):
    found, reply = capped.api.send("POST", "/v1/events", body())

    assert found == status and words in reply["detail"] and len(reply["detail"]) < 3000


def test_commas_inside_a_text_are_no_values(capped):
    event = {"id": "1", "project": "other", "session": "s", "kind": "reply", "text": ',"[{' * (MAX_VALUES // 2)}

    assert capped.api.post("/v1/events", events=[event]) == {"accepted": 1}


def test_the_longest_words_are_handled_and_longer_ones_refused(capped):
    for piece in ("é", "a_", "a.", "a/"):
        capped.api.post("/v1/memories", project="other", text=piece * (100_000 // len(piece)))
        capped.api.post("/v1/search", project="other", query=piece * (10_000 // len(piece)))

    status, reply = capped.api.send("POST", "/v1/search", {"project": "shop", "query": "a" * 10_001})
    assert status == 400 and "10,000 characters" in reply["detail"]
    status, reply = capped.api.send("POST", "/v1/memories", {"project": "shop", "text": "a" * 100_001})
    assert status == 400 and "100,000 characters" in reply["detail"]


def test_idle_connections_make_way_and_leave_the_store_its_descriptors(capped):
    with ExitStack() as stack:
        idle = []
        for number in range(DESCRIPTORS + 100):
            idle.append(stack.enter_context(connect(capped.api.url)))
            if number % 100 == 0:
                assert capped.api.post("/v1/memories", project="other", text=f"Written among {number} idle ones.")

        status, text = answer(idle[0])
        assert status == 503 and "connections open" in text
        assert "cents" in capped.hook("SessionStart", "among-idle")


def test_streams_that_come_at_once_are_counted(capped):
    with ExitStack() as stack:
        sockets = [stack.enter_context(connect(capped.api.url)) for _ in range(MAX_STREAMS + 8)]
        for sock in sockets:
            sock.sendall(head(capped.api, "GET /v1/stream"))

        assert sorted(sock.recv(12)[9:] for sock in sockets) == [b"200"] * MAX_STREAMS + [b"429"] * 8


@pytest.mark.parametrize(("length", "status"), [(MAX_PAYLOAD_BYTES + 1, b"413"), (-1, b"400"), ("many", b"400")])
def test_a_hooks_frame_of_a_bad_length_is_refused_without_waiting(capped, length, status):
    fields = " ".join(map(to_hex, ["codex", "Stop", "id", "1.5", "", "", "", "on"]))

    assert _send_and_receive(str(capped.home), HOOK_SOCKET, f"0+1 {length} {fields}\n".encode(), 5) == status


def test_a_hook_drops_a_payload_that_is_too_large_or_too_deep(capped):
    for payload in (b" " * (MAX_PAYLOAD_BYTES + 1), b"[" * MIB):
        command = [*capped.caps, *capped.hook_command("UserPromptSubmit")]
        done = subprocess.run(command, input=payload, env=capped.env, capture_output=True)

        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_the_bridge_refuses_a_line_and_goes_on_to_the_next(capped):
    def call(id, query):
        return (
            b'{"jsonrpc": "2.0", "id": %d, "method": "tools/call", '
            b'"params": {"name": "search", "arguments": {"query": %s}}}' % (id, query)
        )

    lines = [
        call(1, b'"%s"' % (b"a" * MAX_MESSAGE_BYTES)),
        b"a" * 70 * MIB,
        b"[" * MIB,
        call(2, b"[" * 900 + b"]" * 900),
        call(3, b'"cents"'),
    ]
    command = ["prlimit", f"--data={200 * MIB}", capped.home.mcp_launcher]
    done = subprocess.run(command, input=b"\n".join(lines), env=capped.env, cwd=capped.repo, capture_output=True)

    large, endless, deep, nested, good = map(json.loads, done.stdout.splitlines())
    assert (large["id"], endless["id"]) == (1, None) and all("4 MiB" in str(each) for each in (large, endless))
    assert "error" in deep and ("error" in nested or nested["result"]["isError"]) and KEPT in str(good)


def test_wiki_pages_past_a_limit_are_reported_and_left_alone(capped):
    fronts = {
        "YAML alias": ALIASES,
        "50 deep": f"a: {'[' * 60}\n",
        "20,000": "a: b\n" * 5000,
        "larger than": " " * MIB,
    }
    paths = [capped.home.wiki / f"shop/page-{number}.md" for number in range(len(fronts))]
    for path, front in zip(paths, fronts.values(), strict=True):
        path.write_text(f"---\n{front}---\nText")

    eventually(lambda: all(words in str(capped.api.send("GET", "/v1/status")[1]["warnings"]) for words in fronts))

    assert [path.read_text() for path in paths] == [f"---\n{front}---\nText" for front in fronts.values()]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "not a regular file"),
        ("#" * (MIB + 1), "1 MiB"),
        ("a." * 200_000 + "a = 1", "100 parts"),
        ("a = " + "[" * 9000, "TOML"),
    ],
    ids=["pipe", "large", "dotted", "deep"],
)
def test_a_repositorys_rules_file_cannot_hold_the_server_up(capped, tmp_path, content, words):
    path = tmp_path / ".afterword.toml"
    path.write_text(content) if content else os.mkfifo(path)

    status, reply = exchange(
        str(capped.home), "POST", "/v1/search", b'{"query": "a"}', caller_headers(str(tmp_path)), 60
    )

    assert status == 400 and words in reply.decode()


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HTTP/1.1\r\nHo", b"POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"]
)
def test_a_request_that_stalls_is_given_up(server, monkeypatch, sent):
    monkeypatch.setattr(connections, "READ_TIMEOUT", 0.2)
    with connect(server.url) as sock:
        sock.sendall(sent)

        assert answer(sock)[0] == 408


def test_a_stream_outlasts_that_patience(server, monkeypatch):
    monkeypatch.setattr(connections, "READ_TIMEOUT", 0.5)
    with connect(server.url) as stream, connect(server.url) as idle:
        stream.sendall(head(server, "GET /v1/stream"))
        assert answer(idle)[0] == 408
        server.remember("It is still open.")

        assert any(b"still open" in line for line in stream.makefile("rb"))


def test_an_answer_that_is_read_slowly_comes_whole(server, monkeypatch):
    monkeypatch.setattr(connections, "READ_TIMEOUT", 0.5)
    monkeypatch.setattr("afterword.server.openapi.describe", lambda: "a" * 16 * MIB)
    with connect(server.url) as sock, closing(HTTPResponse(sock)) as response:
        sock.sendall(head(server, "GET /openapi.json"))
        response.begin()
        parts = [time.sleep(0.1) or response.read(2 * MIB) for _ in range(9)]

    assert sum(map(len, parts)) == 16 * MIB + 2


@pytest.mark.parametrize(
    ("arguments", "words"), [(["remember", "-"], "larger than 32 MiB"), (["routine", "add", "a", "-"], "too large")]
)
def test_a_command_refuses_input_without_end(capped, arguments, words):
    command = [*capped.caps, sys.executable, "-m", "afterword", *arguments]
    with open("/dev/zero", "rb") as endless:
        done = subprocess.run(command, stdin=endless, env=capped.env, cwd=capped.repo, capture_output=True, text=True)

    assert done.returncode == 1 and words in done.stderr


def test_signing_in_counts_against_a_tokens_rate(tmp_path):
    with closing(Hosted(tmp_path, rate_limit=2)) as server:
        dana = server.user("dana")

        assert [dana.send("POST", "/sign-in", {"token": dana.token})[0] for _ in range(3)] == [200, 200, 429]


def test_the_docs_state_the_limits_as_they_are():
    page = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text(encoding="utf-8")
    rows = {row[0]: row[1] for line in page.splitlines() if len(row := line.strip("| ").split(" | ")) == 2}

    for what, names in {
        "A request's URL and headers": "server.connections:MAX_HEAD",
        "Its body": "server.http:MAX_BODY server.viewer:_MAX_SIGN_IN_BYTES",
        "An MCP message, over HTTP or stdio": "hook.bridge:MAX_MESSAGE_BYTES",
        "Its JSON": "server.http:MAX_VALUES",
        "Its arrival": "server.connections:READ_TIMEOUT",
        "What is sent after a refusal": "server.connections:MAX_DROPPED",
        "All bodies in flight": "server.connections:MAX_HELD",
        "Open connections": "server.connections:MAX_CONNECTIONS",
        "Requests sent without awaiting an answer": "server.connections:MAX_PIPELINED",
        "Open streams": "server.stream:MAX_STREAMS",
        "A batch": "capture.ops.events:MAX_BATCH",
        "A query": "api.fields:MAX_QUERY",
        "A command's standard input": "cli.input:MAX_INPUT",
        "A hook's time": "hook.client:DEADLINE hook.client:START_DEADLINE",
        "A hook's payload": "hook.client:MAX_PAYLOAD_BYTES",
        "A prompt, reply, answer, plan, summary, commit message or error": "capture.events:MAX_MESSAGE",
        "A command line whose checks are judged": "text.success_evidence:MAX_STEPS capture.outcomes:MAX_CHECKS",
        "The spool": "capture.spool:MAX_WAITING capture.spool:MAX_FAILED",
        "A memory's text": "model.memory:MAX_TEXT",
        "A page": "store.local.folder:MAX_PAGE_BYTES store.page:MAX_FRONT_MATTER store.page:MAX_NESTING",
        "`config.toml`, `.afterword.toml`": "support.settings:MAX_TOML",
        "An import that is one JSON document": "agents.transcript_files:MAX_DOCUMENT_BYTES",
        "A compressed transcript's content": "agents.compressed_files:MAX_DECOMPRESSED_BYTES",
        "An imported page": "importers.documents:MAX_FILE",
        "Another Afterword server's reply": "support.server_urls:MAX_REPLY",
    }.items():
        for value in (int(resolve_name(f"afterword.{name}")) for name in names.split()):
            spelled = (
                f"{value >> 20} MiB"
                if value % MIB == 0
                else f"{value >> 10} KiB"
                if value >= 2**16 and value % 1024 == 0
                else f"{value:,}"
            )
            assert re.search(rf"(?<![\d,]){spelled}(?!,?\d)", rows[what]), what
