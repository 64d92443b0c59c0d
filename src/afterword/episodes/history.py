"""Shares a handoff's room between its plan, its findings and its latest conversation."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from msgspec.structs import replace

from afterword.episodes.conversation import AGENT, Line
from afterword.episodes.handoffs import Handoff
from afterword.episodes.page_edits import without_replaced
from afterword.episodes.passages import best_findings, finding_items, is_being_carried_out, plan_items, relevant_parts
from afterword.model.page_headings import Heading
from afterword.sessions.findings import Finding
from afterword.sessions.outline import (
    last_word_first,
    render_finding,
    render_message,
)
from afterword.sessions.requests import CurrentRequests
from afterword.sessions.summary import Summary
from afterword.text.items import Item, Rank
from afterword.text.packing import choose, heading_bytes, size_in_bytes
from afterword.text.strings import clip

CONVERSATION = "The latest conversation"
OWN_STATE = "Where this session stands"
BEFORE_THE_REQUEST = "Just before that request, the agent had said"
# The shares of the budget that the conversation is sure of, and that it gets in order to reach the last reply.
_CONVERSATION_SHARE, _LAST_REPLY_SHARE = 0.45, 0.6
# A source is the plan or the reply that is being carried out. The conversation then says little but which step is next.
_SOURCE_SHARE, _CONVERSATION_SHARE_BESIDE_A_SOURCE = 0.48, 0.25
_OLD_PLAN_SHARE, _ANSWERED_SHARE_BESIDE_A_PLAN, _PLAN_SHARE_OF_THE_REST = 0.07, 0.1, 0.8
_MAX_BYTES_BEFORE = 1200
_MIN_REPLY_BYTES, _MAX_ANSWERED_IN_PLACE_CHARS = 300, 600
_MAX_TURNING_POINT_CHARS, _MAX_REQUEST_CHARS = 400, 1000
_FIRST_HEADINGS = (
    Heading.HANDOFF,
    OWN_STATE,
    Heading.GOAL,
    Heading.USER_SENT,
    Heading.USER_SAID,
    Heading.LATEST_REQUEST,
    Heading.FINDINGS,
    Heading.WRITTEN_PLAN,
)


def with_history(state: list[Item], handoff: Handoff, budget_bytes: int) -> list[Item]:
    """Return the items on the work's state, with its plan, its findings and its conversation in the room that remains.

    What the conversation quotes is not told a second time.
    """
    summary = without_replaced(handoff.summary, handoff.edits)
    essential = [item for item in state if item.rank is Rank.ESSENTIAL and not item.event_id]
    spare = budget_bytes - size_in_bytes(essential)
    reach = min(int(budget_bytes * _LAST_REPLY_SHARE), spare)
    is_on_plan = is_being_carried_out(summary)
    source_bytes = int(budget_bytes * (_ANSWERED_SHARE_BESIDE_A_PLAN if is_on_plan else _SOURCE_SHARE))
    answered = relevant_parts(handoff.answered, summary, source_bytes) if handoff.answered else ""
    has_a_source = is_on_plan or len(answered.encode()) > source_bytes // 2
    lines, needed = _conversation_items(handoff.conversation, summary, min(reach, spare - len(answered.encode())))
    share = int(budget_bytes * (_CONVERSATION_SHARE_BESIDE_A_SOURCE if has_a_source else _CONVERSATION_SHARE))
    plan_bytes = int(budget_bytes * (_SOURCE_SHARE if is_on_plan else _OLD_PLAN_SHARE))
    if is_on_plan and summary.plan:
        # What led up to a plan matters less than the plan.
        since = size_in_bytes(_lines_since(summary.plan.event, lines))
        share, plan_bytes = min(share, since), max(plan_bytes, int((spare - since) * _PLAN_SHARE_OF_THE_REST))
    count = _count_fitting(lines, min(max(share, needed), spare))
    findings = [
        each for each in best_findings(summary, lines[:count]) if each.text[:40] not in " ".join(answered.split())
    ]
    plan = plan_items(summary, plan_bytes)
    found = finding_items(findings, summary, has_a_source=has_a_source)
    rest = [*_with_later_requests(state, summary, lines[:count], answered), *plan, *found]
    rest = _not_quoted(rest, lines[:count])
    chosen = choose([item for item in rest if item.rank <= Rank.IMPORTANT], budget_bytes - size_in_bytes(lines[:count]))
    chosen, count = _go_further_back(chosen, lines, count, budget_bytes)
    # What the conversation has left over goes to the lesser items.
    rest = [item._replace(rank=Rank.ESSENTIAL) if item in chosen else item for item in _not_quoted(rest, lines[:count])]
    chosen = choose(rest, budget_bytes - size_in_bytes(lines[:count]))
    room = budget_bytes - size_in_bytes([*chosen, *lines[:count]])
    before = _items_before(handoff.before, min(room, _MAX_BYTES_BEFORE)) if count == len(lines) else []
    return [*_in_reading_order(chosen, summary, findings), *reversed([*lines[:count], *before])]


def _lines_since(plan: str, lines: Sequence[Item]) -> Sequence[Item]:
    """Return the conversation's lines back to the user's words before a plan, or all if it is not among them."""
    at = next((at for at, line in enumerate(lines) if plan in line.text or line.event_id == plan), len(lines))
    return lines[: at + 2]


def _go_further_back(
    chosen: list[Item], lines: Sequence[Item], count: int, budget_bytes: int
) -> tuple[list[Item], int]:
    """Quote more than `count` lines while they fit. Return the items that are still needed, and the new count."""
    room = budget_bytes - size_in_bytes([*chosen, *lines[:count]])
    for line in lines[count:]:
        without_it = _not_quoted(chosen, [line])
        freed = size_in_bytes(chosen) - size_in_bytes(without_it) if len(without_it) < len(chosen) else 0
        cost = size_in_bytes([line]) - (heading_bytes(CONVERSATION) if count else 0) - freed
        if cost > room:
            break
        chosen, room, count = without_it, room - cost, count + 1
    return chosen, count


def _with_later_requests(state: Sequence[Item], summary: Summary, lines: Sequence[Item], answered: str) -> list[Item]:
    """Return the items with what the user has asked for since under the goal. In a later stage, that comes first."""
    quoted = {line.event_id for line in lines}
    current = summary.current
    told = {message.event for message in current.messages} if current else set()
    earlier = []
    for request, when in summary.turning_points:
        if request.event not in quoted | told and not request.is_correction:
            said = render_message(request, _MAX_TURNING_POINT_CHARS, in_quotes=True)
            earlier.append(f"{when} the user asked: {said}")
            told.add(request.event)
    if current and current.answered:
        told.add(current.answered.reply_id)
        answered = "" if current.answered.reply_id in quoted else answered
    latest = list(_describe_current(current, answered)) if current else []
    if beginning := _describe_beginning(state, summary):
        latest, earlier = [], [*latest, beginning, *earlier]
        state = [item for item in state if item.heading != Heading.GOAL]
    return [
        *(item for item in state if item.event_id not in told),
        *(Item(Heading.GOAL, text, Rank.ESSENTIAL) for text in (*earlier, *latest)),
    ]


def _describe_beginning(state: Sequence[Item], summary: Summary) -> str:
    """Return a line on the first goal if the work has moved on from it, or else an empty string."""
    goal = clip(" ".join(item.text for item in state if item.heading == Heading.GOAL), _MAX_TURNING_POINT_CHARS)
    if not (goal and summary.current):
        return ""
    if summary.current.follow_a_commit:
        return f"Before its commits, the work began with: {goal}"
    return f"The work began with: {goal}" if summary.stage_began else ""


def _describe_current(current: CurrentRequests, answered: str) -> Iterator[str]:
    """Yield a line for each of the latest requests, and the parts of the reply that they answer."""
    first, *others = current.messages
    before = current.answered
    label = "The latest request" if not others else "The latest requests. First"
    first = replace(first, note="") if before else first
    yield f"{label}: {render_message(first, _MAX_REQUEST_CHARS, in_quotes=True)}"
    if current.has_remarks:
        yield "The user has said more since, which is quoted below."
    if before and answered:
        yield f"{BEFORE_THE_REQUEST} (id {before.reply_id}):\n  " + answered.replace("\n", "\n  ")
    yield from (f"Then: {render_message(each, _MAX_REQUEST_CHARS // 2, in_quotes=True)}" for each in others)


def _not_quoted(items: Sequence[Item], lines: Sequence[Item]) -> list[Item]:
    """Return the items whose words these lines of the conversation lack. A long reply is quoted only in part."""
    quoted = {line.event_id: " ".join(line.text.split()) for line in lines if line.event_id}
    return [item for item in items if item.event_id not in quoted or not _is_in(item, quoted[item.event_id])]


def _is_in(item: Item, line: str) -> bool:
    return "(in full: id" not in line or item.text.removeprefix("- ")[:30] in line


def _items_before(lines: Sequence[Line], budget_bytes: int) -> list[Item]:
    """Return the last lines of the turn before the episode, the last first, behind a note on the cut."""
    texts = ["- (here the subject seems to change)", *(line.render() for line in lines)]
    items = [Item(CONVERSATION, text, Rank.BACKGROUND) for text in texts]
    count = _count_fitting(items, budget_bytes)
    return items[:count] if count > 1 else []


def _count_fitting(items: Sequence[Item], budget_bytes: int) -> int:
    """Return how many of the conversation's first items fit the budget."""
    sizes = accumulate(size_in_bytes([item]) - heading_bytes(CONVERSATION) for item in items)
    return len(list(takewhile(lambda size: size + heading_bytes(CONVERSATION) <= budget_bytes, sizes)))


def _conversation_items(lines: Sequence[Line], summary: Summary, limit_bytes: int) -> tuple[list[Item], int]:
    """Return the lines as items, the last first, and the bytes that it takes to reach the agent's last reply.

    That reply is shortened to keep those within `limit_bytes`. What the goal has is not repeated.
    """
    goal = summary.goal.event if summary.goal else None
    if lines and lines[-1].event == goal:
        lines = lines[:-1]
    current = [each.event for each in summary.current.messages] if summary.current else []
    answered = summary.current.answered if summary.current else None
    is_long = answered is not None and len(answered.reply) > _MAX_ANSWERED_IN_PLACE_CHARS
    items: list[Item] = []
    needed = 0
    for line in lines:
        if line.event == goal:
            line = Line("", line.speaker, "(the goal, above)")
        elif line.event in current and len(line.text) > 20:
            line = Line("", line.speaker, "(see the latest request, under Goal)")
        elif answered and is_long and line.event == answered.reply_id:
            line = Line("", line.speaker, "(see above, under Goal)")
        is_last_reply = line.speaker == AGENT and bool(line.event) and not needed
        if is_last_reply:
            line = line.shortened(max(limit_bytes - size_in_bytes(items), _MIN_REPLY_BYTES) * 4 // 5)
        items.append(Item(CONVERSATION, line.render(), Rank.USEFUL, event_id=line.event))
        if is_last_reply:
            needed = size_in_bytes(items)
    return items, needed


def _in_reading_order(items: Sequence[Item], summary: Summary, findings: Sequence[Finding]) -> list[Item]:
    """Return the items with the plan and the findings after the user's words, each in its own order."""
    chosen, events = set(findings), {each.event for each in findings}
    # An id is quicker to look up than a finding, of which a long episode has thousands.
    in_order = [each for each in summary.findings if each.event in events and each in chosen]
    texts = [f"> {text}" for text, _ in summary.plan.passages] if summary.plan else []
    texts += map(render_finding, last_word_first(in_order))
    places = {text: place for place, text in enumerate(texts)}
    present = dict.fromkeys(item.heading for item in items)
    headings = list(dict.fromkeys([*(each for each in _FIRST_HEADINGS if each in present), *present]))
    return sorted(items, key=lambda item: (headings.index(item.heading), places.get(item.text, -1)))
