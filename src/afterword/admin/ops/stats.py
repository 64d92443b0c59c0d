"""The operations that count a project's activity, for the viewer's charts and filters."""

from collections import Counter
from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from afterword.agents import agent_label
from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.model.decay import tier
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, MemoryType
from afterword.projects.resolve import project_to_read
from afterword.store.values import Measure


class StatsRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    days: Annotated[int, Meta(ge=1, le=3660, description="From 1 to 3,660, up to today.")] = 30


Table = dict[str, dict[str, int]]


class Stats(Struct, kw_only=True):
    first_day: date
    last_day: date
    events: Annotated[Table, Meta(description="By UTC day, then by agent.")]
    recall_tokens: Annotated[Table, Meta(description="By UTC day, then as briefs or hints.")]
    llm_tokens: Annotated[Table, Meta(description="By UTC day, then by use, in all projects.")]
    memories: Annotated[Table, Meta(description="By tier, then by status.")]


@operation("POST", "/v1/stats", Need.READ)
def stats(context: Context, request: StatsRequest) -> Stats:
    """Count activity, memories, and the tokens spent on briefs, hints and the LLM."""
    project, today = project_to_read(context, request.project), now().date()
    first, id = today - timedelta(days=request.days - 1), project.id if project else "none"
    tiers: dict[str, Counter[str]] = {}
    for status, types in context.store.measure_totals(id, Measure.MEMORIES).items():
        for label, count in types.items():
            tiers.setdefault(tier(MemoryType(label)), Counter())[status] += count
    return Stats(
        first_day=first,
        last_day=today,
        events=context.store.measure_totals(id, Measure.EVENTS, str(first)),
        recall_tokens=context.store.measure_totals(id, Measure.RECALLED, str(first)),
        llm_tokens=context.store.measure_totals("", Measure.SPENT, str(first))
        if context.actor.user == LOCAL_USER
        else {},
        memories={name: dict(counts) for name, counts in tiers.items()},
    )


class AgentsRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    all_projects: bool = False


class AgentInfo(Struct):
    name: Annotated[str, Meta(description="As events and filters have it.")]
    label: Annotated[str, Meta(description="As people know it.")]
    events: int


class Agents(Struct):
    agents: list[AgentInfo]


@operation("POST", "/v1/agents", Need.READ)
def list_agents(context: Context, request: AgentsRequest) -> Agents:
    """List the agents that have worked for you in a project, by label."""
    events: Counter[str] = Counter()
    projects = context.store.projects() if request.all_projects else [project_to_read(context, request.project)]
    for project in filter(None, projects):
        for day in context.store.measure_totals(project.id, Measure.EVENTS).values():
            events.update(day)
    agents = [AgentInfo(name, agent_label(name), count) for name, count in events.items()]
    return Agents(sorted(agents, key=lambda agent: agent.label.casefold()))
