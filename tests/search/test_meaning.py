"""Search by meaning, hints and context, with the real default model."""

import json
import shutil
import threading

import pytest

from afterword.admin.ops import status as status_ops
from afterword.brief import ops as brief_ops
from afterword.brief import prompt_hints
from afterword.memories.ops import edit
from afterword.model.memory import AGENT
from afterword.search import ops as search_ops

from tests.helpers.inside import section
from tests.helpers.machine import repository

CENTS = "Prices are stored as integer cents, never floats."
DEPLOY = "Releases go out through the blue-green pipeline on Tuesdays."
WEBHOOK = "Stripe webhooks must be verified against the raw request body."


@pytest.fixture
def inside(inside, model):
    inside.reopen(embedding="local", embedding_model=str(model))
    for text in (CENTS, DEPLOY, WEBHOOK):
        inside.remember(text, importance=0.4)
    for number in range(20):
        inside.remember(f"Shelf {number} in the office is painted blue.")
    inside.settle()
    return inside


def started(inside, name="one"):
    agent = inside.session(name)
    agent.start()
    return agent


def test_a_paraphrase_is_found_by_meaning_alone(inside):
    assert inside.found("how do we represent money", mode="keyword") == []
    for mode in ("hybrid", "semantic"):
        assert inside.found("how do we represent money", mode=mode)[0] == CENTS
    assert inside.do(search_ops.search, query="money").mode == "hybrid"


def test_what_was_saved_a_moment_ago_is_found_by_meaning(inside):
    inside.remember("The dog sleeps under the desk.")

    assert inside.found("where does the puppy nap")[0] == "The dog sleeps under the desk."


def test_output_that_has_no_vector_still_wins_on_its_words(inside):
    agent = inside.session("one")
    for text in ("Look at the servers", "And at the database", "Then the network", "Thanks for that"):
        agent.prompt(text)
    agent.fails("./start", "pool of connections is exhausted")
    inside.settle()

    assert "pool of connections is exhausted" in inside.found("connection pool exhausted", type="tool,prompt,fact")[0]


def test_a_rebuilt_index_gives_the_same_answers_without_embedding_again(inside, monkeypatch):
    before = inside.found("how do we ship")
    inside.store.reindex()
    embedder = inside.services.embedding.load()
    embedded = []
    monkeypatch.setattr(embedder, "_embed", lambda text, real=embedder._embed: embedded.append(text) or real(text))
    inside.settle()

    assert embedded == []
    assert inside.found("how do we ship") == before

    shutil.rmtree(inside.home.index)
    inside.store.reindex()
    inside.settle()
    assert inside.found("how do we ship") == before


@pytest.mark.parametrize("query", ["", "?!", "\0", "ü" * 10_000, "a " * 5000, "[CLS] [SEP]", "999 years ago"])
def test_odd_queries_get_an_answer(inside, query):
    assert len(inside.found(query)) <= 10


def test_a_hint_comes_once_a_session_and_only_when_it_bears_on_the_prompt(inside):
    agent = started(inside)
    for unrelated in ("Rename this variable", "yes", "do the same for the other two", "Write a haiku about rain"):
        assert agent.prompt(unrelated) == ""

    hint = agent.prompt("Add a handler for Stripe's refund notifications")

    assert section(hint, "Memories that may bear on this").startswith(f"- {WEBHOOK} (fact from the user")
    assert hint.count("\n- ") == 1
    inside.store.reindex()
    assert agent.prompt("Add a handler for Stripe's dispute notifications") == ""


def test_what_the_brief_showed_is_not_hinted_and_hints_can_be_switched_off(inside, model):
    inside.remember(WEBHOOK, pinned=True)
    assert started(inside).prompt("Add a handler for Stripe's refund notifications") == ""

    inside.reopen(embedding="local", embedding_model=str(model), hints=0)
    assert started(inside, "two").prompt("How are prices stored, as floats or cents?") == ""


def test_hints_work_by_keyword_without_a_model(inside):
    inside.reopen()
    agent = started(inside)

    assert agent.prompt("Make the page load faster on slow phones") == ""
    assert WEBHOOK in agent.prompt("Are Stripe webhooks verified?")


def test_a_slow_search_costs_the_hint_and_not_the_prompt(inside, monkeypatch):
    agent, release = started(inside), threading.Event()
    monkeypatch.setattr(prompt_hints, "memories_for_prompt", lambda *_, **__: release.wait() and [])
    monkeypatch.setattr("afterword.brief.contributors._PROMPT_TIMEOUT_SECONDS", 0.01)

    assert agent.prompt("Add a handler for Stripe's refund notifications") == ""
    release.set()
    assert len(inside.found("refund", type="prompt", mode="keyword")) == 1


def test_hooks_that_wait_for_one_projects_corpus_leave_other_projects_their_hints(inside, tmp_path, monkeypatch):
    blog = inside.session("blog", folder=repository(tmp_path / "blog"))
    blog.start()
    inside.remember(WEBHOOK, folder=blog.folder)
    inside.settle()
    shop = started(inside)

    with inside.store.corpus(inside.store.project("shop").id):
        with monkeypatch.context() as patch:
            patch.setattr("afterword.brief.contributors._PROMPT_TIMEOUT_SECONDS", 0.05)
            assert [shop.prompt("Are Stripe webhooks verified?") for _ in range(6)] == [""] * 6

        assert WEBHOOK in blog.prompt("Are Stripe webhooks verified?")


def test_the_briefs_memories_follow_the_handoff(inside):
    assert CENTS not in inside.brief()
    inside.session("one").leave_a_task("Fix the rounding of money amounts")

    assert section(inside.brief(), "Memories").startswith(f"- {CENTS}")


def test_context_answers_a_query_within_its_budget(inside):
    inside.remember("Never push to main.", pinned=True)
    inside.remember("Money is shown with two decimals, in every currency and on every page. " * 8, actor=AGENT)

    roomy, tight, tiny = (
        inside.do(brief_ops.recall_context, query="how do we represent money", budget=budget)
        for budget in (900, 130, 5)
    )

    assert "Never push to main." in section(roomy.context, "Pinned")
    assert CENTS in section(roomy.context, "Found")
    assert "(fact from an agent" in roomy.context
    assert "Shelf" not in roomy.context
    assert (CENTS in tight.context, "decimals" in tight.context, tight.tokens <= 130) == (True, False, True)
    assert "Found" not in inside.do(brief_ops.recall_context, query="kafka partition rebalancing today").context
    assert (tiny.context, tiny.tokens) == ("", 0)


def test_a_forgotten_memory_is_gone_by_meaning_too(inside):
    inside.do(edit.forget, id=inside.search("money")[0].id)

    assert CENTS not in inside.found("money")


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_without_the_model_search_is_by_keyword_and_status_says_so(inside, model, tmp_path, harm):
    if harm == "damaged":
        (shutil.copytree(model, tmp_path / "model") / "onnx/model_quantized.onnx").write_bytes(b"junk")
    inside.reopen(embedding="local", embedding_model=str(tmp_path / "model"))
    inside.settle()

    found, status = inside.do(search_ops.search, query="cents"), inside.do(status_ops.status)

    assert (found.mode, found.results[0].text) == ("keyword", CENTS)
    assert status.warnings[0].startswith("Search is by keyword only.")
    assert (status.embedding.model, status.embedding.waiting) == ("", 0)


@pytest.mark.parametrize("is_intact", [True, False])
def test_setup_fetches_the_model_once_and_checks_it(machine, model, mock_server, is_intact):
    del machine.env["AFTERWORD_EMBEDDING"]
    machine.env["HF_ENDPOINT"] = mock_server.url
    mock_server.answer = lambda path, _: (200, (model / path.split("/", 5)[5]).read_bytes()[not is_intact :])
    machine.json("remember", CENTS)
    machine.json("setup", "--yes", "--agent=codex", "--no-model")
    assert "Run `afterword setup`" in machine.json("status")["warnings"][0]
    assert mock_server.requests == []

    printed = machine.run("setup", "--yes", "--agent=codex").stdout

    if is_intact:
        machine.json("setup", "--yes", "--agent=codex")
        assert (len(mock_server.requests), machine.settle()["warnings"]) == (2, [])
        assert machine.found("money") == [CENTS]
    else:
        assert "not the file that was expected. Search is by keyword only" in printed
        assert not machine.home.models.exists()
        assert json.loads(machine.run("search", "cents", "--json").stdout)["mode"] == "keyword"


def test_the_models_runtime_leaves_no_telemetry_behind(machine, model):
    machine.env |= {"AFTERWORD_EMBEDDING": "local", "AFTERWORD_EMBEDDING_MODEL": str(model)}
    machine.json("remember", "Prices are integer cents.")

    assert machine.json("search", "money")["mode"] == "hybrid"
    machine.json("stop")
    assert list(machine.user_home.iterdir()) == []
