"""Invites the agent to save a standing rule, when a prompt looks like a correction."""

from afterword.agents import AGENTS
from afterword.brief.rendered import RenderedContext, notice
from afterword.brief.reply import RecordedCall
from afterword.learning import signs
from afterword.learning.instructions import find_instructions
from afterword.learning.messages import Message, Occasion, messages_in
from afterword.model.event import Event, Kind
from afterword.model.shown import ShownKind
from afterword.model.speaker import is_typed_prompt
from afterword.model.telling import TellingKind

INVITATION = (
    "Afterword: if the user's last message states a rule that should outlast this task, save it with Afterword's "
    "`remember` tool (type preference, source explicit), quoting their words; if not, ignore this line."
)
_WHY = (
    "Your prompt looked like a correction, and Afterword found no rule in it by itself. A session is asked once; "
    "the setting `ask_for_rules` turns that off."
)
# What the agent last did is read only from a session of up to this many events, so that the hook stays quick.
_MAX_EVENTS_READ = 2000
_MARK = ShownKind.INVITATION.mark("")


class RuleInvitation:
    """Adds the invitation to the reply to a prompt, at most once in a session."""

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        if not (call.kind is Kind.PROMPT and call.events and call.wants_text and call.context.settings.ask_for_rules):
            return ""
        prompt = call.events[-1]
        agent = AGENTS.get(prompt.agent)
        if not (agent and agent.only_user_prompts and is_typed_prompt(prompt)) or len(INVITATION) > budget_bytes:
            return ""
        # Most prompts would be no correction even after an interrupt, and for those the session is not read.
        if not _looks_like_a_correction(Message(prompt, prompt.text, Occasion.AFTER_STOPPING, None)):
            return ""
        session = call.session()
        if session is None or _MARK in session.shown or find_instructions(prompt.text):
            return ""
        events = call.owners_store.events(call.project, call.session_id) if session.events <= _MAX_EVENTS_READ else []
        if not _looks_like_a_correction(_as_message(prompt, events)):
            return ""
        return call.record_hint(RenderedContext((notice(INVITATION, _WHY),), (_MARK,)), TellingKind.NOTICE)


def _as_message(prompt: Event, events: list[Event]) -> Message:
    found = (each for each in messages_in(events) if each.event.id == prompt.id)
    return next(found, Message(prompt, prompt.text, Occasion.AFTER_REPLY, None))


def _looks_like_a_correction(message: Message) -> bool:
    return any(passage.is_worth_asking_about() for passage in signs.passages_of(message))
