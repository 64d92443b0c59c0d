import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.contract

NOTES = [
    "fix: re-index v2.1 of src/app.py isn't done",
    "修复了缓存失效的问题",
    "配置ruff规则",
    "Đà Nẵng → 東京",
    "NOT a drill",
]


@pytest.fixture
def inside(inside):
    for note in (*NOTES, "The app has 2 users."):
        inside.remember(note)
    return inside


@pytest.mark.parametrize(
    ("query", "note"),
    [
        *((query, 0) for query in ("fix: re-index", "v2.1", "src/app.py", "isn't", "indexing", '"fix')),
        ("缓存", 1),
        ("缓存失效怎么办", 1),
        ("ruff", 2),
        ("规则", 2),
        ("nang", 3),
        ("東", 3),
        ("NOT", 4),
    ],
)
def test_ordinary_text_is_found(inside, query, note):
    assert inside.found(query)[0] == NOTES[note]


@pytest.mark.parametrize(
    "query", ["", " ", '"open', "*", "x* OR (y", "project:p0", "NEAR(q z)", "\0", "'; DROP TABLE words; --", "_"]
)
def test_a_query_is_never_syntax(inside, query):
    assert inside.found(query) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters()))
def test_any_query_gets_an_answer(inside, query):
    assert len(inside.found(query)) <= 6


def test_a_memory_outranks_chatter_and_one_session_cannot_fill_the_results(inside):
    agent = inside.session("one")
    agent.prompt("The walrus audits sums.")
    inside.remember("The walrus audits sums.")
    assert [result.type for result in inside.search("walrus")] == ["fact", "prompt"]

    for number in range(6):
        agent.prompt(f"Is the walrus {number} here?")
    assert sorted(result.type for result in inside.search("walrus")) == ["fact", "prompt", "prompt", "prompt"]
    assert len(inside.search("walrus", per_session=5)) == 6


def test_a_long_text_shows_the_matching_stretch(inside):
    inside.remember("Intro. " + "Filler words here. " * 200 + "The walrus audits sums. " + "More filler. " * 100)

    [text] = inside.found("auditing")

    assert "The walrus audits sums." in text
    assert len(text) <= 800


def test_all_projects(inside):
    inside.remember("The walrus audits sums.", project="other")

    assert inside.found("walrus") == []
    assert inside.found("walrus", all_projects=True) == ["The walrus audits sums."]
