"""The operations that pin and share a finding, and undo that."""

from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes import quotations
from afterword.episodes.quotations import FindingInfo, Purpose
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Invalid
from afterword.model.event import Event
from afterword.sessions.dismissals import dismissed_findings


class FindingRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(max_length=300, description="A finding's, as in an episode that was read.")]
    project: ProjectName = ""


@operation("POST", "/v1/findings/pin", Need.WRITE, for_agents=False)
def pin_finding(context: Context, request: FindingRequest, writer: MemoryWriter) -> FindingInfo:
    """Save a personal, pinned memory that quotes a finding, so that each of your briefs has it."""
    return _quote(context, request, writer, Purpose.PIN)


@operation("POST", "/v1/findings/unpin", Need.WRITE, for_agents=False)
def unpin_finding(context: Context, request: FindingRequest, writer: MemoryWriter) -> FindingInfo:
    """Archive the memory that pins a finding."""
    return _withdraw(context, request, writer, Purpose.PIN)


@operation("POST", "/v1/findings/share", Need.WRITE, for_agents=False)
def share_finding(context: Context, request: FindingRequest, writer: MemoryWriter) -> FindingInfo:
    """Save a memory of the project that quotes a finding. The rest of its session stays personal."""
    return _quote(context, request, writer, Purpose.SHARE)


@operation("POST", "/v1/findings/unshare", Need.WRITE, for_agents=False)
def unshare_finding(context: Context, request: FindingRequest, writer: MemoryWriter) -> FindingInfo:
    """Archive the memory that shares a finding. Others can still look it up, until it is purged."""
    return _withdraw(context, request, writer, Purpose.SHARE)


def _quote(context: Context, request: FindingRequest, writer: MemoryWriter, purpose: Purpose) -> FindingInfo:
    event, text = quotations.find_finding(context, request.project, request.id)
    if reason := dismissed_findings(context.store, event.project).get(event.id):
        raise Invalid(f"This finding is marked as {reason}.", fix=f"First run `afterword told --undo {event.id}`.")
    quotations.quote(context, writer, event, text, purpose)
    return _as_it_stands(context, event, text)


def _withdraw(context: Context, request: FindingRequest, writer: MemoryWriter, purpose: Purpose) -> FindingInfo:
    event, text = quotations.find_finding(context, request.project, request.id)
    quotations.withdraw(context, writer, event, text, purpose)
    return _as_it_stands(context, event, text)


def _as_it_stands(context: Context, event: Event, text: str) -> FindingInfo:
    live = quotations.live_quotations(context.store, event.project, [event.id])
    return quotations.describe_finding(event.id, event.order, text, live)
