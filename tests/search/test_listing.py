"""Listing memories by the filters of a search."""

import pytest

from afterword.memories.ops import edit
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.search.ops import list_filtered

pytestmark = pytest.mark.contract


def listed(inside, **filters):
    return [memory.text for memory in inside.do(list_filtered, **filters).memories]


def test_memories_are_listed_newest_first_by_each_filter(inside, clock):
    texts = ["Prices are cents.", "The cart is in web/cart.js.", "Deploys go out on Tuesdays."]
    times = []
    for text, fields in zip(texts, [{"type": "decision", "pinned": True}, {}, {"type": "lesson"}], strict=True):
        times.append(now())
        inside.remember(text, **fields)
        clock.advance(days=1)
    inside.remember("The blog is static.", project="blog")
    prices, cart, deploys = texts

    assert listed(inside) == [deploys, cart, prices]
    assert listed(inside, type="decision, lesson") == [deploys, prices]
    assert listed(inside, pinned=True) == [prices]
    assert listed(inside, file="web") == listed(inside, file="./web/cart.js") == [cart]
    assert listed(inside, since=times[1].isoformat(), until=times[2].isoformat()) == [cart]
    assert listed(inside, all_projects=True, limit=2) == ["The blog is static.", deploys]
    assert [inside.do(list_filtered, limit=limit).has_more for limit in (2, 3)] == [True, False]
    with pytest.raises(Invalid, match="A search finds events"):
        listed(inside, type="prompt")


def test_a_list_follows_status_expiry_the_past_and_the_agent(inside, clock):
    port = inside.remember("The port is 5432.")
    inside.remember("The sale is on.", ttl="1h")
    inside.session("one", agent="claude-code").leave_a_task().send("SessionEnd")
    inside.consolidate()
    then = now()
    clock.advance(days=1)
    inside.do(edit.edit, id=port.id, text="The port is 6543.")
    inside.do(edit.forget, id=port.id)

    assert listed(inside) == []
    assert listed(inside, status="archived") == ["The port is 6543."]
    assert listed(inside, as_of=then.isoformat()) == ["The sale is on.", "The port is 5432."]
    assert [len(listed(inside, type="session", agent=name)) for name in ("Claude Code", "codex")] == [1, 0]
