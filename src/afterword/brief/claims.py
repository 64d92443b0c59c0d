"""Claims the handoffs that a session was shown, and warns it if another session was faster."""

from afterword import agents
from afterword.api.dependencies import Upstream
from afterword.brief.rendered import RenderedContext, notice
from afterword.brief.reply import RecordedCall, join_lines
from afterword.episodes import sent_handoffs
from afterword.episodes.handoffs import claim_handoff
from afterword.model.event import Kind, now
from afterword.model.session import Briefing, Session
from afterword.model.shown import ShownKind
from afterword.model.telling import TellingKind, Undelivered
from afterword.store.records import Record
from afterword.text.fence import fenced
from afterword.text.strings import ago

_WHY = "Another session claimed the handoff before this one did."


class HandoffClaims:
    """The contributor that claims handoffs, at a prompt and again after a tool call in a shared project."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        """Claim the session's handoffs if it is time to. Return a warning if another session has one."""
        # A claim holds until the upstream server answers, which may be to say that another came first.
        is_recheck = call.kind is Kind.TOOL and not call.subagent and self._upstream.has_synced(call.project)
        if not call.events or not (call.kind is Kind.PROMPT or is_recheck):
            return ""
        session = call.session()
        if session is None or (is_recheck and not session.prompts):
            return ""
        return join_lines(self.claim_offered(call, session), _claim_sent(call, session))

    def claim_offered(self, call: RecordedCall, session: Session, *, replaces_brief: bool = False) -> str:
        """Claim the handoff that the session's brief offered. Return a warning if another session has it.

        With `replaces_brief`, the brief was made for this same call, and the agent gets the warning in its place.
        """
        if (holder := claim_handoff(call.owners_store, session, call.context.actor)) is None:
            return ""
        warning = fenced(
            f"The handoff shown when this session started has been taken by {agents.agent_label(holder.agent)} "
            f"(session {holder.id}, last active {ago(holder.last_active, now())}), which may be working on it now."
        )
        records: list[Record] = [Briefing(session.project, session.id)]
        if replaces_brief:
            records.append(Undelivered(session.project, session.id, call.id))
        records += call.hint_records(RenderedContext((notice(warning, _WHY),)), TellingKind.NOTICE)
        call.owners_store.commit(records, call.context.actor)
        return warning


def _claim_sent(call: RecordedCall, session: Session) -> str:
    """Claim the handoffs that teammates sent and the session was shown. Return a warning if another session has one."""
    for id in ShownKind.SENT_HANDOFF.ids_in(session.shown):
        sent = sent_handoffs.claim(call.context.store, session.project, id, session.id, call.context.actor)
        lost = ShownKind.LOST_HANDOFF.mark(id)
        if sent and sent.taker != session.id and lost not in session.shown:
            warning = (
                f"The handoff from {sent.giver} has been taken by session {sent.taker}, which may be working on it now."
            )
            return call.record_hint(RenderedContext((notice(fenced(warning), _WHY),), (lost,)), TellingKind.NOTICE)
    return ""
