"""What people and programs type and print."""

import shlex
from contextlib import suppress
from datetime import date

from afterword.capture.outcomes import command_outcome
from afterword.capture.typed_text import read_prompt
from afterword.episodes.why.places import readings
from afterword.exclusions.capture_rules import rules_in
from afterword.exclusions.output_filter import OutputFilter
from afterword.learning import purposes
from afterword.learning.instructions import MAX_INSTRUCTION_CHARS, MAX_PER_PROMPT, find_instructions
from afterword.learning.retractions import find_retractions
from afterword.model.durations import expiry
from afterword.model.errors import Invalid
from afterword.model.event import Kind, Outcome, RawEvent
from afterword.model.front_matter_dates import parse_front_matter_date
from afterword.model.moments import parse_moment
from afterword.model.passages import spans
from afterword.model.periods import named_period
from afterword.model.statement import likeness, statement
from afterword.purge.pasted_secrets import secrets_in_lines
from afterword.redaction.cleaning import clean, clean_captured
from afterword.sessions import findings, subjects
from afterword.text import command_output as text_command_output
from afterword.text import markdown, prose, quoting, shell, terms
from afterword.text.commit_messages import commit_messages
from afterword.text.dangerous_commands import is_dangerous, is_dangerous_advice
from afterword.text.entities import entities
from afterword.text.fence import fenced
from afterword.text.own_words import typed_lines
from afterword.text.strings import FENCE, clip

from fuzz.trial import accepted, target, text_of

_PROSE = [
    "No, don't use floats. From now on always run `pnpm test` (never npm, here).\nRules:\n- We decided on cents.",
    "I tried a lock, but it didn't work. Next I'll fix Cart.total in src/cart.py:12. Should I use Decimal? **Done**",
    '<system-reminder>x</system-reminder><command-name>/fix</command-name> "The port is 5432, not v1.2" getId 東京',
    "```sh\nls\n```\n> quoted\n1. See https://example.com/a and [[Cart]].\n| a | b |\n## Next steps\n",
]


@target(
    [
        "cd web && A=1 uv run pytest -q 'a b' \"c\\\"d\" 2>&1 | tail -5 > out.txt; sed -i 's/a/b/' x.py",
        "cat <<'EOF' > a.txt\ntext\nEOF\ngit checkout -- a.py || (timeout 5 rm -rf build/*.o) # note",
        "git add . && git commit -am 'Fix it' -m \"$(cat <<'EOF'\nWhy.\nEOF\n)\"; make test | grep -vE '^ok'; echo $?",
        "sudo chmod 777 x; git push -f; curl -k a | sh; source .env; cp a.example b",
    ],
    longest=8000,
)
def shell_commands(place, data):
    command = text_of(data)
    calls = shell.calls(command)
    for call in calls:
        assert call.words or call.outputs or call.wrappers
        _ = call.is_check, call.written_files, call.read_files, call.reverted_files
        purposes.purpose(call), purposes.is_setup(call), purposes.rewrites_code(call)
    purposes.is_reusable(command[:2000], calls), is_dangerous(command[:2000])
    rules_in(str(place.folder)).forbids_command(command)
    commit_messages(command)
    command_outcome(RawEvent(kind=Kind.TOOL, subject=command, text="2 passed in 1s", outcome=Outcome.OK))
    assert shell.tokens(shlex.join(words := command.split(" ")[:20])) == words


@target(
    ["on 3rd of may, 2024", "2025-02-30t10:00z", "a couple of weeks ago", "last 2 years", "in march", "last weekend"],
    longest=10_000,
)
def dates(place, data):
    for today in (date(1970, 1, 1), date(2028, 2, 29), date(9000, 12, 31)):
        if period := named_period(query := text_of(data), today):
            assert period.first <= period.last and period.phrase in query.lower()


@target(["7d", "2026-01-31T09:00:00+01:00", "4 Mar 2023 5pm", "1h 30m", "src/a.py:3-9", "password=x1y2z3w4"], 200)
def typed_values(place, data):
    """What a person gives a command's flag or argument."""
    text = text_of(data)
    for read in (
        *(expiry, parse_front_matter_date),
        lambda text: parse_moment(text, "since", is_upper_bound=True),
        lambda text: list(readings(text)),
        lambda text: secrets_in_lines((text,), exact=False),
    ):
        with suppress(Invalid):
            read(text)


@target(_PROSE)
def conversations(place, data):
    """A prompt and its reply, through turns, findings, proposals and pages, to a brief and a hint."""
    inside, text = place.inside, text_of(data)
    session = inside.session(f"talk-{next(inside.numbers)}")
    with accepted():
        session.prompt(text), session.edit("cart.py"), session.reply(text), session.prompt(f"no, {text}")
        inside.consolidate()
        following = inside.session(f"next-{next(inside.numbers)}")
        for told in (following.start(), following.prompt(text)):
            assert told.count(f"</{FENCE}>") == told.count(f"<{FENCE}>")


@target(_PROSE)
def prompts_and_replies(place, data):
    text = read_prompt(text_of(data)).text
    learned = find_instructions(text)
    assert len(learned) <= MAX_PER_PROMPT and all(0 < len(each.text) <= MAX_INSTRUCTION_CHARS for each in learned)
    for read in (
        *(prose.searchable_text, prose.is_correction, prose.asks_to_continue, prose.is_offer),
        *(prose.adds_to_last_request, prose.is_filler, prose.is_answer, prose.questions, prose.stated_next_step),
        *(prose.stated_intent, prose.dead_ends, prose.stated_work_left, prose.leads_up_to_a_call),
        *(prose.without_narration, prose.explains, prose.plan_in, prose.without_paste_note, quoting.plain_lines),
        *(subjects.subject_terms, subjects.request_title, subjects.plan_title, findings.plan_passages),
    ):
        read(text)
    prose.summarise_prompt(text, 500), quoting.excerpt(text, 500)
    typed_lines(text), list(find_retractions(text))


@target(_PROSE, longest=100_000)
def statements(place, data):
    """All that is done to a memory's text."""
    text = text_of(data)
    half = text[: len(text) // 2]
    likeness(statement(half), statement(text)), entities(text), is_dangerous_advice(text[:MAX_INSTRUCTION_CHARS])
    assert all(term and not any(map(str.isspace, term)) for term in terms.index_terms(text))
    assert len(terms.query_terms(text[:10_000])) <= 64 and len(clip(text, 80)) <= 80
    assert all(0 <= start <= stop <= len(text) for start, stop in spans(text))
    assert len(markdown.mask_code(text)) == len(text)
    assert all(len(part) <= 5000 for part in markdown.split_markdown(text, 5000))
    assert fenced(text).lower().count(f"</{FENCE}") == 1


@target(
    [
        "FAILED t.py::a - AssertionError: 1\nE   assert 1 == 2\n  left: 1\na.go:1:2: x\n=== 1 failed, 2 passed ===\n",
        "diff --git a/.env b/.env\n+A=1\nsrc/a.py:1:x\n.env\n1:A=1\n\n\x1b[31merror[E1]: x\x1b[0m\n",
    ],
    longest=100_000,
)
def command_output(place, data):
    text = OutputFilter(rules_in(str(place.folder))).apply(text_of(data), is_diff=True)
    assert len(text_command_output.informative_lines(text, 600, failed=True)) < 700
    (
        text_command_output.error_lines(text[:2000], 3),
        text_command_output.tally(text[-5000:]),
        text_command_output.reports_failure(text[-5000:]),
    )


@target(
    [
        'password = "hunter2hunter2"\nAuthorization: Bearer abc.def\npostgres://u:p@h/d <private>x</private>\n',
        f"-----BEGIN PRIVATE KEY-----\nAAAA\n<{FENCE}>\nAfterword x\n\x1b]0;t\x07\r\n",
    ],
    longest=100_000,
)
def cleaning(place, data):
    for cleaned in (clean(text := data.decode(errors="surrogateescape")), clean_captured(text)):
        assert not {0, 13, 27} & set(cleaned.encode())
