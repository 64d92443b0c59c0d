"""The contributors that add the brief and the hints to a hook's reply."""

from datetime import datetime
from pathlib import Path

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.brief.builder import BriefBuilder
from afterword.brief.claims import HandoffClaims
from afterword.brief.prompt_hints import hints_for_prompt, hints_for_subagent, prepare_hints
from afterword.brief.quotes import Quoter
from afterword.brief.recipient import Recipient
from afterword.brief.rendered import RenderedContext, notice
from afterword.brief.reply import RecordedCall, bytes_left
from afterword.brief.tool_hints import hints_for_tool_call
from afterword.embeddings.service import EmbeddingService
from afterword.episodes import sent_handoffs
from afterword.episodes.choice import Location
from afterword.episodes.conversation import AGENT
from afterword.episodes.handoffs import Handoff, Handoffs
from afterword.memories.anchors import WorkingTree
from afterword.model.event import Kind, Outcome, now
from afterword.model.project import Checkout
from afterword.model.session import Briefing, Session
from afterword.model.shown import ShownKind
from afterword.model.telling import Part, TellingKind, text_of
from afterword.projects.registry import find_project
from afterword.sessions.file_history import touched_files
from afterword.sessions.turn_logs import TurnLogs
from afterword.support import launches
from afterword.text.fence import fenced
from afterword.text.packing import BYTES_PER_TOKEN, estimate_tokens

# How long a search may take, well inside the time for which the hook waits.
_START_TIMEOUT_SECONDS, _PROMPT_TIMEOUT_SECONDS = 2.0, 0.5
_MAX_FINDINGS_COMPARED = 1000


def builder_for(
    context: Context,
    embedding: EmbeddingService,
    project: str,
    root: str,
    timeout: float | None = None,
    recipient: Recipient | None = None,
) -> BriefBuilder:
    """Return the brief builder for this caller. `root` is the checkout that anchors are checked against."""
    tree = WorkingTree(root, None if timeout is None else timeout / 2)
    return BriefBuilder(
        context.store, context.settings, embedding, project, now(), timeout, tree, recipient or Recipient()
    )


def _recipient(call: RecordedCall, session: Session, loaded_at: datetime | None = None) -> Recipient:
    main_root = call.checkout.main_root if call.checkout.root == session.worktree else session.worktree
    # A subagent may have been given neither rules files nor native memory.
    return Recipient("" if call.subagent else session.agent, session.worktree, main_root, session.folder, loaded_at)


class SessionBrief:
    """Adds the brief when a session starts, or else at the first hook that can give it."""

    def __init__(
        self, handoffs: Handoffs, embedding: EmbeddingService, upstream: Upstream, claims: HandoffClaims
    ) -> None:
        self._handoffs, self._embedding, self._upstream, self._claims = handoffs, embedding, upstream, claims

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        if not call.wants_text or (call.kind is Kind.TOOL and (call.subagent or not call.is_briefed_after_tools)):
            return ""
        if (session := call.session()) is None:
            return ""
        # Two resumes look alike, so each gets a brief. Only a startup that is delivered twice gets none.
        is_new_start = call.kind is Kind.START and (call.is_new or call.events[-1].title != "startup")
        if session.briefed and not is_new_start and not self._is_outdated(call, session):
            return ""
        launch = launches.claim_for_session(call.context.data_dir, session.agent, session.worktree, session.id)
        text = self._record_brief(call, session, launch.episode, launch.history_file, budget_bytes)
        if call.kind is not Kind.START and (briefed := call.session()):
            # A handoff that another session has taken meanwhile must not be shown at all.
            return self._claims.claim_offered(call, briefed, replaces_brief=True) or text
        return text

    def without_writing(self, context: Context, checkout: Checkout, budget_bytes: int) -> str:
        """Return the brief for a session that cannot be stored. Its handoff stays open."""
        if not checkout.root or (project := find_project(context.store, checkout)) is None:
            return ""
        handoff = self._choose_handoff(context, project.id, checkout, "")
        builder = builder_for(context, self._embedding, project.id, checkout.root, _START_TIMEOUT_SECONDS)
        tokens = _brief_tokens(context, budget_bytes)
        return builder.brief(handoff, None, branch=checkout.branch, budget_tokens=tokens).text

    def _record_brief(
        self, call: RecordedCall, session: Session, episode: str, history_file: Path | None, budget_bytes: int
    ) -> str:
        """Build the brief, store it and what it shows, and return its text. `episode` is one that the person named."""
        context = call.context
        # A session that resumes, or was compacted, gets its own state back and claims nothing.
        earlier_prompts = session.prompts if call.kind is Kind.START else session.prompts - 1
        sent = sent_handoffs.offered_to(context.store, session.project, session.id, now())
        location = Location.of(call.checkout) if call.checkout.root == session.worktree else Location()
        if earlier_prompts > 0:
            handoff = self._handoffs.for_resumed_session(call.owners_store, session, location, now())
            sent = sent if sent and sent.taker else None
        elif episode:
            handoff = self._handoffs.for_named_episode(context.store, session.project, episode, location, now())
        else:
            handoff = self._choose_handoff(context, session.project, call.checkout, session.id)
        timeout = _START_TIMEOUT_SECONDS if call.kind is Kind.START else _PROMPT_TIMEOUT_SECONDS / 2
        root = call.checkout_root(session)
        builder = builder_for(context, self._embedding, session.project, root, timeout, _recipient(call, session))
        tokens = _brief_tokens(context, budget_bytes)
        brief = builder.brief(handoff, sent, branch=call.checkout.branch, budget_tokens=tokens, reader=session.id)
        shown = (*brief.shown, ShownKind.SENT_HANDOFF.mark(sent.id)) if sent else brief.shown
        shown = (*shown, *_quoted_in(brief, handoff)) if handoff else shown
        offer = handoff.offer if handoff else None
        parts = _with_history_file(brief.parts, history_file, budget_bytes)
        text = text_of(parts)
        briefing = Briefing(session.project, session.id, offer, shown=shown, tokens=estimate_tokens(text))
        call.owners_store.commit([briefing, *call.tellings(TellingKind.BRIEF, parts)], context.actor)
        return text

    def _choose_handoff(self, context: Context, project: str, checkout: Checkout, reader: str) -> Handoff | None:
        return self._handoffs.for_new_session(context.store, project, Location.of(checkout), now(), reader)

    def _is_outdated(self, call: RecordedCall, session: Session) -> bool:
        """Return whether a sync has brought a newer handoff between the session's start and its first prompt.

        A machine that has just woken up briefs from its own copy, and hears from the upstream server a moment later.
        """
        is_first_prompt = call.kind is Kind.PROMPT and session.prompts == 1
        if not (is_first_prompt and self._upstream.has_received_since(session.project, session.first_stored)):
            return False
        handoff = self._choose_handoff(call.context, session.project, call.checkout, session.id)
        if handoff and handoff.offer != session.offer:
            return True
        sent = sent_handoffs.offered_to(call.context.store, session.project, session.id, now())
        return sent is not None and ShownKind.SENT_HANDOFF.mark(sent.id) not in session.shown


class Hints:
    """Adds the memories and findings that bear on a prompt, a subagent's task, a failure or a file."""

    def __init__(self, embedding: EmbeddingService, logs: TurnLogs) -> None:
        self._embedding, self._logs = embedding, logs

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        if not (call.events and call.wants_text and call.context.settings.hints):
            return ""
        if call.kind is Kind.START:
            prepare_hints(builder_for(call.context, self._embedding, call.project, "", _START_TIMEOUT_SECONDS))
            return ""
        event = call.events[-1]
        may_have_hints = call.kind is Kind.PROMPT or call.subagent or event.outcome is Outcome.FAILED
        if not (may_have_hints or touched_files(event)) or (session := call.session()) is None:
            return ""
        root = call.checkout_root(session)
        recipient = _recipient(call, session, loaded_at=session.first_stored)
        builder = builder_for(call.context, self._embedding, call.project, root, _PROMPT_TIMEOUT_SECONDS, recipient)
        quoter = Quoter(call.context.store, self._logs, session, root)
        if call.kind is Kind.PROMPT:
            return call.record_hint(hints_for_prompt(builder, quoter, event, budget_bytes))
        hint = hints_for_tool_call(builder, quoter, event)
        if not hint.text and call.subagent:
            hint = hints_for_subagent(builder, quoter, call.subagent, budget_bytes)
        return call.record_hint(hint) if len(hint.text.encode()) <= budget_bytes else ""


def _brief_tokens(context: Context, budget_bytes: int) -> int:
    return min(context.settings.brief_tokens, budget_bytes // BYTES_PER_TOKEN)


def _quoted_in(brief: RenderedContext, handoff: Handoff) -> list[str]:
    """Return the entries for the handoff's findings and replies that the brief has in full."""
    summary = handoff.summary
    # An old finding that no part names could be there only as another's very words.
    named = {part.id for part in brief.parts}
    old = [each for each in summary.findings[:-_MAX_FINDINGS_COMPARED] if each.event in named]
    texts = [(each.event, each.text) for each in (*old, *summary.findings[-_MAX_FINDINGS_COMPARED:])]
    texts += [(line.event, line.text) for line in handoff.conversation if line.speaker == AGENT]
    if summary.plan:
        texts += [(summary.plan.event, text) for text, _ in summary.plan.passages[:1]]
    told = " ".join(brief.text.split())
    # Their first whole words rule out nearly all.
    words = set(told.split())
    likely = ((event, text) for event, text in texts if words.issuperset(text.split(maxsplit=8)[1:-1]))
    events = dict.fromkeys(event for event, text in likely if " ".join(text.split()) in told)
    return list(map(ShownKind.IN_BRIEF.mark, events))


def _with_history_file(brief: tuple[Part, ...], path: Path | None, budget_bytes: int) -> tuple[Part, ...]:
    """Return the brief, with the place of the history file for a session that `afterword run` started."""
    if path is None:
        return brief
    note = fenced(f"The earlier conversation, with more detail than a handoff has, is in {path} (newest last).")
    if len(note.encode()) > bytes_left(text_of(brief), budget_bytes):
        return brief
    return *brief, notice(note, "You started the session with `afterword run` or `afterword continue`.")
