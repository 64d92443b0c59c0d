import pytest
from openapi_spec_validator import validate

from tests.helpers.machine import Machine


@pytest.fixture(scope="module")
def rest(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("rest"))
    yield machine.rest()
    machine.close()


def event(id, **fields):
    when = "2026-01-31T09:00:00+01:00"
    return {
        "id": id,
        "project": "shop",
        "session": "s",
        "agent": "mine",
        "kind": "prompt",
        "time": when,
        "text": "x",
    } | fields


def test_the_description_is_valid_and_every_route_in_it_needs_the_token(rest):
    description = rest.send("GET", "/openapi.json")[1]
    validate(description)
    routes = {(method.upper(), path) for path, methods in description["paths"].items() for method in methods}

    assert routes >= {
        ("GET", "/health"),
        ("GET", "/v1/status"),
        ("POST", "/v1/events"),
        ("POST", "/v1/memories"),
        ("GET", "/v1/memories/{id}"),
        ("POST", "/v1/memories/{id}/forget"),
        ("POST", "/v1/search"),
        ("POST", "/v1/context"),
    }
    assert "id" not in description["components"]["schemas"]["EditRequest"]["properties"], "it is in the path"
    for method, path in routes | {("POST", "/mcp"), ("GET", "/openapi.json"), ("POST", "/local/stop")}:
        for header in ("", "Bearer wrong", f"Basic {rest.token}", "Bearer é"):
            path = path.replace("{id}", "a").replace("{name}", "a")
            assert rest.send(method, path, headers={"Authorization": header})[0] == (200 if path == "/health" else 401)


@pytest.mark.parametrize("path", ["/health", "/v1/status", "/mcp"])
def test_web_pages_are_kept_out(rest, path):
    assert rest.send("GET", path, headers={"Host": "rebound.example"})[0] == 421
    assert rest.send("GET", path, headers={"Origin": "https://other.example"})[0] == 403
    assert rest.send("GET", path, headers={"Origin": "null"})[0] == 403


def test_the_commands_own_routes_are_not_on_the_port(rest):
    assert rest.send("POST", "/local/import", {"path": "/etc/passwd"})[0] == 404


def test_events_are_stored_once_and_found_at_once(rest):
    events = [event("e1", text="Where is the walrus?"), event("e2", kind="reply", text="In the pool."), event("e1")]

    assert rest.post("/v1/events", events=events) == {"accepted": 2}
    [result] = rest.post("/v1/search", project="shop", query="pool", per_session=1)["results"]
    assert {
        "id": "e2",
        "type": "reply",
        "text": "In the pool.",
        "session": "s",
        "warnings": [],
    }.items() <= result.items()
    assert result["time"] == "2026-01-31T08:00:00Z"
    assert rest.post("/v1/events", events=events) == {"accepted": 0}
    assert rest.post("/v1/events", events=[event("e1", project="another")]) == {"accepted": 1}


def test_one_bad_event_refuses_the_whole_batch(rest):
    status, problem = rest.send(
        "POST", "/v1/events", {"events": [event("e3", text="narwhal"), event("e4", kind="shout")]}
    )

    assert (status, "$.events[1].kind" in problem["detail"]) == (400, True)
    assert rest.post("/v1/search", all_projects=True, query="narwhal")["results"] == []


def test_a_memory_from_saving_to_forgetting(rest):
    given = {"text": "Đà Nẵng → 東京 \ud83d", "type": "decision", "key": "city", "confidence": 1, "scope": "personal"}
    memory = rest.post("/v1/memories", project="trips", **given)

    expected = given | {"text": "Đà Nẵng → 東京 \ufffd", "status": "active", "origin": "person", "source": "inferred"}
    assert expected.items() <= memory.items()
    assert rest.send("GET", f"/v1/memories/{memory['id']}") == (200, memory)
    assert rest.post("/v1/memories", project=memory["project"], **given) == memory
    assert rest.post(f"/v1/memories/{memory['id']}/forget")["status"] == "archived"
    assert rest.post("/v1/search", project="trips", query="東京")["results"] == []


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("/v1/memories", b'{"text":', 400, "not JSON"),
        ("/v1/memories", b"[" * 100_000, 400, "not JSON"),
        ("/v1/memories", [], 400, "JSON object"),
        ("/v1/memories", {"text": "a"}, 400, "Give `project`"),
        ("/v1/memories", {"project": "a"}, 400, "missing required field `text`"),
        ("/v1/memories", {"project": "a", "text": " <private>x</private>"}, 400, "nothing to remember"),
        ("/v1/memories", {"project": "a", "text": "a" * 100_001}, 400, "at most 100,000 characters"),
        ("/v1/memories", {"project": "a", "text": "a", "confidence": 7}, 400, "from 0 to 1"),
        ("/v1/memories", b'{"project": "a", "text": "a", "confidence": NaN}', 400, "from 0 to 1"),
        ("/v1/memories", {"project": "a", "text": "a", "type": "rumour"}, 400, "One of session, "),
        ("/v1/memories", {"project": "a", "text": "a", "ttl": "soon"}, 400, "like 90m"),
        ("/v1/memories", {"project": "a", "text": "a", "origin": "person"}, 400, "unknown field `origin`"),
        ("/v1/events", {"events": [event("a")] * 1001}, 400, "At most 1,000"),
        ("/v1/events", {"events": [event("a", time="01/02/2026")]}, 400, "Write 2026-01-02 or 2026-02-01"),
        ("/v1/events", {"events": [event("a", time="0001-01-01T00:00:00+05:00")]}, 400, "1970"),
        ("/v1/events", b" " * (32 * 2**20 + 1), 413, "32 MiB"),
        ("/v1/search", {"project": "unheard of", "query": "a"}, 404, "no project 'unheard of'"),
        ("/v1/search", {"project": "a", "query": "a", "limit": 0}, 400, "From 1 to 100"),
        ("/v1/search", {"project": "a", "query": "a " * 5001}, 400, "at most 10,000 characters"),
        ("/v1/search", {"project": "a", "query": "a", "mode": "psychic"}, 400, "One of hybrid"),
        ("/v1/search", {"all_projects": True, "query": "a", "mode": "semantic"}, 400, "keyword only"),
        ("/v1/search", {"project": "a", "query": "a", "type": "rumour"}, 400, "Choose from session"),
        ("/v1/search", {"project": "a", "query": "a", "as_of": "soon"}, 400, "like 2026-01-31"),
        ("/v1/context", {"project": "a", "budget": 0}, 400, "From 1 to 100,000"),
        ("/v1/memories", {"project": "a", "text": "a", "links": [{"type": "fixes", "to": "x"}]}, 404, "no memory 'x'"),
        ("/v1/memories/nothing/forget", {}, 404, "no memory 'nothing'"),
        ("/v1/nothing", {}, 404, "/openapi.json"),
        ("/v1/status", {}, 405, "/openapi.json"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_a_problem_that_names_the_way_out(rest, path, body, status, detail):
    found, problem = rest.send("POST", path, body)

    assert (found, problem["status"]) == (status, status)
    assert detail in problem["detail"]
    assert rest.headers["Content-Type"] == "application/problem+json"


def test_a_memorys_life_over_rest(rest):
    id = rest.post("/v1/memories", project="shop", text="The port is 1.", key="port")["id"]
    rest.post("/v1/snapshots", name="start")
    rest.post(f"/v1/memories/{id}/edit", text="The port is 2.")

    assert rest.send("POST", f"/v1/memories/{id}/edit", {"text": "The port is 3.", "version": 1})[0] == 409
    assert len(rest.send("GET", f"/v1/memories/{id}/history")[1]["versions"]) == 2
    assert rest.send("GET", f"/v1/memories/{id}/why")[1]["strength"] == 1
    assert rest.send("GET", f"/v1/memories/{id}/graph")[1]["links"] == []
    differences = rest.send("GET", "/v1/snapshots/start/diff")[1]["differences"]
    assert [each["then"]["text"] for each in differences if each["now"]["id"] == id] == ["The port is 1."]
    assert rest.post("/v1/snapshots/start/rollback")["changed"] == 1
    assert rest.post(f"/v1/memories/{id}/restore", version=2)["text"] == "The port is 2."
    assert (
        rest.post("/v1/slots", project="shop", name="focus", text="Ship.")
        in rest.post("/v1/slots/list", project="shop")["slots"]
    )
    assert rest.post("/v1/lint", project="shop") == {"findings": [], "warnings": []}
    assert rest.post("/v1/profile", project="shop") == {"project": None, "person": []}
    assert rest.post("/v1/files/history", project="shop", path="a.py")["changes"] == []
