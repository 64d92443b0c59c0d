"""Embedding APIs, against a local mock of each one's wire format."""

import threading
import zlib

import pytest

from afterword.admin.ops import status as status_ops
from afterword.search import ops as search_ops

from tests.helpers.machine import eventually

KEY = "mock-key"
TOPICS = {"money": 0, "cents": 0, "ship": 1, "releases": 1}
CENTS = "Prices are integer cents."


def embed(text, width, shift):
    """Texts on one topic get one vector. Each model turns the space its own way."""
    topic = next((number for word, number in TOPICS.items() if word in text.lower()), 2 + zlib.crc32(text.encode()) % 5)
    return [float(at == (topic + shift) % width) for at in range(width)]


def answering(width=8, shift=0):
    def answer(path, body):
        if path.endswith(":batchEmbedContents"):
            texts = [request["content"]["parts"][0]["text"] for request in body["requests"]]
            return 200, {"embeddings": [{"values": embed(text, width, shift)} for text in texts]}
        if path.endswith("/embed"):
            return 200, {"embeddings": {"float": [embed(text, width, shift) for text in body["texts"]]}}
        data = [{"index": at, "embedding": embed(text, width, shift)} for at, text in enumerate(body["input"])]
        return 200, {"data": data[::-1]}

    return answer


@pytest.fixture
def use(inside, mock_server, monkeypatch):
    monkeypatch.setenv("AFTERWORD_EMBEDDING_KEY", KEY)
    mock_server.answer = answering()
    inside.remember(CENTS)
    inside.remember("Releases go out on Tuesdays.")
    return lambda provider="openai", **more: inside.reopen(embedding=provider, embedding_url=mock_server.url, **more)


def by_meaning(inside):
    return inside.found("money", mode="semantic")


@pytest.mark.parametrize(
    ("provider", "path", "header", "as_query"),
    [
        ("openai", "/embeddings", ("Authorization", f"Bearer {KEY}"), "text-embedding-3-small"),
        ("voyage", "/embeddings", ("Authorization", f"Bearer {KEY}"), "'input_type': 'query'"),
        ("cohere", "/embed", ("Authorization", f"Bearer {KEY}"), "'input_type': 'search_query'"),
        ("gemini", "/models/gemini-embedding-001:batchEmbedContents", ("x-goog-api-key", KEY), "RETRIEVAL_QUERY"),
    ],
)
def test_each_wire_format(inside, use, mock_server, provider, path, header, as_query):
    use(provider)
    inside.settle()

    assert by_meaning(inside) == [CENTS]
    asked_path, headers, body = mock_server.requests[-1]
    assert (asked_path, headers[header[0]]) == (path, header[1])
    assert as_query in str(body)


def test_a_change_of_width_or_model_embeds_again_and_never_mixes(inside, use, mock_server):
    use(embedding_model="first")
    inside.settle()
    assert by_meaning(inside) == [CENTS]

    for width, shift, restart in ((12, 1, False), (12, 2, True)):
        mock_server.answer = answering(width, shift)
        if restart:
            use(embedding_model="second")
        # In the old space, this query's vector would point at the other note.
        assert by_meaning(inside) == []
        assert inside.found("cents") == [CENTS]
        assert inside.do(status_ops.status).embedding.waiting == 2
        inside.settle()
        assert by_meaning(inside) == [CENTS]
    assert inside.store.vectors._database.read("SELECT length(data), count(*) FROM vectors GROUP BY 1") == [(12, 2)]


@pytest.mark.parametrize(
    ("status", "body"),
    [(401, {"error": f"Bad key {KEY}"}), (429, {"error": {"type": "insufficient_quota"}}), (400, {}), (302, {})],
)
def test_a_refusal_stops_the_calls_keeps_the_work_and_says_why(inside, use, mock_server, status, body):
    for number in range(98):
        inside.remember(f"Note {number}.")
    mock_server.answer = lambda *_: (status, body)
    use()
    for _ in range(3):
        inside.settle()
        found = inside.do(search_ops.search, query="cents")

    report = inside.do(status_ops.status)
    assert (len(mock_server.requests), report.embedding.waiting) == (1, 100)
    assert f"answered {status}" in report.warnings[0]
    assert KEY not in report.warnings[0]
    assert (found.mode, found.results[0].text) == ("keyword", CENTS)

    mock_server.answer = answering()
    use()
    inside.settle()
    assert (inside.do(status_ops.status).embedding.waiting, by_meaning(inside)) == (0, [CENTS])


@pytest.mark.parametrize(
    "trouble",
    [
        (503, {}),
        (429, {}),
        (200, {"error": {"message": "model down"}}),
        (200, b"<html>"),
        (200, {"data": []}),
        (200, {"data": [{"embedding": [0, 0]}]}),
        (200, {"data": [{"embedding": "text"}]}),
    ],
)
def test_a_provider_that_is_down_leaves_keyword_search_and_is_tried_again_later(inside, use, mock_server, trouble):
    mock_server.answer = lambda *_: trouble
    use()
    inside.settle()
    assert inside.found("cents") == [CENTS]
    assert len(mock_server.requests) == 1

    mock_server.answer = answering()
    inside.services.embedding._resume_at -= 100
    inside.settle()
    assert (by_meaning(inside), inside.do(status_ops.status).warnings) == ([CENTS], [])


def test_a_refusal_that_breaks_off_counts_by_its_status(inside, use, mock_server):
    mock_server.answer, mock_server.headers = lambda *_: (503, b"ff\r\nDown for"), {"Transfer-Encoding": "chunked"}
    use()
    inside.settle()

    assert inside.found("cents") == [CENTS]
    assert "answered 503" in inside.do(status_ops.status).warnings[0]


def test_retry_after_is_respected(inside, use, mock_server):
    mock_server.answer, mock_server.headers = lambda *_: (429, {}), {"Retry-After": "3600"}
    use()
    inside.settle()
    inside.services.embedding._resume_at -= 3000
    inside.settle()

    assert len(mock_server.requests) == 1


def test_a_server_that_is_gone(inside, use, mock_server):
    use()
    inside.settle()
    mock_server.close()

    assert inside.do(search_ops.search, query="cents").mode == "keyword"
    assert "cannot be reached" in inside.do(status_ops.status).warnings[0]


def test_one_refused_text_holds_up_no_other(inside, use, mock_server):
    inside.remember("Poison.")
    mock_server.answer = lambda path, body: (400, {}) if "Poison." in body["input"] else answering()(path, body)
    use()
    inside.settle()

    assert (by_meaning(inside), inside.do(status_ops.status).embedding.waiting) == ([CENTS], 0)


def test_a_text_that_gets_no_usable_vector_holds_up_no_other(inside, use, mock_server):
    def answer(_, body):
        return 200, {"data": [{"embedding": [0] * 8 if "Odd" in text else embed(text, 8, 0)} for text in body["input"]]}

    inside.remember("Odd.")
    mock_server.answer = answer
    use()
    inside.settle()

    assert (by_meaning(inside), inside.do(status_ops.status).embedding.waiting) == ([CENTS], 0)


def test_a_passing_refusal_costs_no_text_its_vector(inside, use, mock_server):
    refusals = [(400, {})] * 2
    mock_server.answer = lambda path, body: (
        refusals.pop() if refusals and CENTS in body["input"] else answering()(path, body)
    )
    use()
    inside.settle()

    assert by_meaning(inside) == [CENTS]


def test_a_model_that_is_withdrawn_is_named_though_nothing_waits(inside, use, mock_server):
    use("voyage")
    inside.settle()
    mock_server.answer = lambda *_: (400, {"detail": "That model is not supported."})

    assert inside.found("cents") == [CENTS]
    assert "answered 400 for the model voyage-4" in inside.do(status_ops.status).warnings[0]


def test_a_batch_that_is_paid_for_and_lost_is_counted_and_tried_ever_more_rarely(inside, use, mock_server):
    mock_server.answer = lambda path, body: (200, b"<html>") if CENTS in body["input"] else answering()(path, body)
    use()
    for _ in range(100):
        inside.services.embedding.work(seconds=60)
        inside.services.embedding._resume_at -= 600

    report = inside.do(status_ops.status).embedding
    attempts = sum(CENTS in body["input"] for _, _, body in mock_server.requests)
    assert 1 < attempts < 10 and report.waiting == 2
    assert report.tokens_today > attempts * len(CENTS) // 4


def test_the_daily_cap_is_kept_shown_and_survives_a_restart(inside, use, mock_server):
    for _ in range(2):
        use(embedding_daily_tokens=10)
        inside.settle()

    report = inside.do(status_ops.status)
    assert [body["input"] for _, _, body in mock_server.requests] == [["test"]] * 2
    assert (report.embedding.tokens_today, report.embedding.daily_token_cap, report.embedding.waiting) == (4, 10, 2)
    assert "cap of 10 embedding tokens" in report.warnings[0]


def test_no_secret_no_prompt_hook_and_no_other_accounts_key_reaches_the_provider(inside, use, mock_server, monkeypatch):
    monkeypatch.delenv("AFTERWORD_EMBEDDING_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-alone")
    monkeypatch.setenv("http_proxy", mock_server.url)
    use()
    inside.session("one").leave_a_task("Use postgres://app:Zq7fake91@db/x")
    assert mock_server.requests == []

    inside.settle()
    inside.found("postgres://app:Zq7fake91@db/x")

    assert {(path, headers["Authorization"]) for path, headers, _ in mock_server.requests} == {("/embeddings", None)}
    assert "[redacted password]" in str(mock_server.requests[-1][2])
    assert "Zq7fake91" not in str([body for _, _, body in mock_server.requests])


def test_a_key_in_the_environment_starts_nothing_and_a_missing_one_is_named(inside, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("COHERE_API_KEY", raising=False)
    inside.reopen(embedding="local")
    assert inside.services.embedding.load() is None

    inside.reopen(embedding="cohere")
    assert "There is no key for api.cohere.com" in inside.do(status_ops.status).warnings[0]


def test_a_server_whose_provider_hangs_stops_without_closing_the_store_under_it(machine, mock_server):
    freed = threading.Event()
    mock_server.answer = lambda *_: freed.wait(60) and (503, b"")
    machine.env |= {"AFTERWORD_EMBEDDING": "openai", "AFTERWORD_EMBEDDING_URL": mock_server.url}
    try:
        machine.json("remember", CENTS)
        eventually(lambda: mock_server.requests)
        machine.run("stop")
    finally:
        freed.set()

    log = machine.home.log.read_text()
    assert "is left for the next start" in log and "Traceback" not in log
    assert CENTS in "".join(page.read_text() for page in machine.home.wiki.rglob("*.md"))
