"""A project's board at one moment, as one worker sees it: what blocks a task, and what comes next."""

import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from afterword.model.board import (
    BoardRecord,
    Checkpoint,
    CheckpointState,
    Lease,
    RecoverableRecord,
    Signal,
    Task,
    TaskState,
    Worker,
)
from afterword.model.errors import Forbidden, Invalid, NotFound, Taken
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import Actor, Origin
from afterword.store.protocol import ScopedStore
from afterword.text.strings import clip


class Blocker(Struct, frozen=True):
    """A task that is not done, or a checkpoint that has not passed."""

    id: str
    kind: str
    title: str
    state: str


class Board:
    """A project's board at one moment. To change it, make one while holding `exclusively("board", project)`."""

    def __init__(self, store: ScopedStore, project: str, actor: Actor, holder: str, at: datetime) -> None:
        self.store, self.project, self.at, self._actor = store, project, at, actor
        self.me = Worker(store.visibility.name_in(project), actor.origin, actor.role, holder)

    @cached_property
    def signature(self) -> Worker:
        """Return the caller as a lease or signal names them.

        A caller without a holder id is given one for the occasion, by which its session can be known.
        """
        return replace(self.me, id=self.me.id or secrets.token_hex(4))

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """Return the open tasks, and those that were closed lately, by id."""
        return {task.id: task for task in self.store.list_records(Task, self.project, live_at=self.at)}

    @cached_property
    def checkpoints(self) -> dict[str, Checkpoint]:
        return {each.id: each for each in self.store.list_records(Checkpoint, self.project, live_at=self.at)}

    @cached_property
    def leases(self) -> dict[str, Lease]:
        """Return the live leases, by resource."""
        leases = self.store.list_records(Lease, self.project, live_at=self.at)
        return {lease.resource: lease for lease in leases if lease.is_held(self.at)}

    @property
    def open_tasks(self) -> list[Task]:
        return [task for task in self.tasks.values() if not task.closing]

    def commit(self, *records: BoardRecord) -> None:
        """Store records, and drop what was cached of the board."""
        dated = [
            replace(record, changed=self.at) if isinstance(record, RecoverableRecord) else record for record in records
        ]
        self.store.commit(dated, self._actor)
        for cached in ("tasks", "checkpoints", "leases"):
            vars(self).pop(cached, None)

    def task(self, id: str) -> Task:
        """Return the task with this id, or with the only id that starts so, or raise NotFound."""
        return self.find_task(id) or self.find_task(self.whole_id(Task, id)) or _raise_not_found(Task, id)

    def checkpoint(self, id: str) -> Checkpoint:
        """Return the checkpoint with this id, or with the only id that starts so, or raise NotFound."""
        found = self.find_checkpoint(id) or self.find_checkpoint(self.whole_id(Checkpoint, id))
        return found or _raise_not_found(Checkpoint, id)

    def whole_id(self, kind: type[Task | Checkpoint | Signal], prefix: str) -> str:
        """Return the only id of this kind that starts with the prefix, or the prefix itself if none does."""
        records: Sequence[Task | Checkpoint | Signal] = self.store.records_by_prefix(kind, prefix, self.project)
        candidates = (
            Candidate(each.id, each.kind(), each.text if isinstance(each, Signal) else each.title) for each in records
        )
        return complete_id(prefix, candidates, self.me.origin)

    def find_task(self, id: str) -> Task | None:
        return self.tasks.get(id) or self.store.get_record(Task, id, self.project)

    def find_checkpoint(self, id: str) -> Checkpoint | None:
        return self.checkpoints.get(id) or self.store.get_record(Checkpoint, id, self.project)

    def blockers(self, task: Task) -> list[Blocker]:
        """Return what a task still waits for.

        A replica may get a task a moment before what it waits for, which then counts as open.
        """
        if task.closing:
            return []
        found = []
        for id in task.needs:
            need = self.find_task(id)
            state = need.closing.state if need and need.closing else "open"
            found.append(Blocker(id, "task", need.title if need else "", state))
        for id in task.gates:
            if gate := self.find_checkpoint(id):
                found.append(Blocker(id, gate.type, gate.title, gate.state(self.at)))
            else:
                found.append(Blocker(id, "checkpoint", "", CheckpointState.PENDING))
        return [each for each in found if each.state not in (TaskState.DONE, CheckpointState.PASSED)]

    def state(self, task: Task) -> TaskState:
        if task.closing:
            return task.closing.state
        if task.id in self.leases:
            return TaskState.ACTIVE
        return TaskState.BLOCKED if self.blockers(task) else TaskState.READY

    def ranked(self, tasks: Iterable[Task]) -> list[Task]:
        """Return the tasks by priority, then by how many tasks wait for each, then oldest first."""
        waiting = Counter(need for task in self.open_tasks for need in task.needs)
        return sorted(tasks, key=lambda task: (-task.priority, -waiting[task.id], task.created))

    def next_task(self) -> Task | None:
        """Return the most pressing ready task that is for the caller's role, or for any."""
        mine = (task for task in self.open_tasks if task.role in ("", self.me.role))
        return next((task for task in self.ranked(mine) if self.state(task) is TaskState.READY), None)

    def check_workable(self, task: Task) -> None:
        """Raise unless the caller may take or finish the task: it is open, unblocked, and for their role."""
        check_open(task)
        if blockers := self.blockers(task):
            named = ", ".join(f"{each.id} ({each.kind}, {each.state})" for each in blockers)
            raise Taken(f"Task {task.id} is blocked by {named}.", fix="Settle that first, or ask what is next.")
        if task.role not in ("", self.me.role) and self.me.origin is not Origin.PERSON:
            raise Forbidden(f"Task {task.id} is for the role {task.role}.", fix="Ask what is next for yours.")

    def check_person(self, action: str) -> None:
        """Raise Forbidden unless the caller is a person. `action` completes "Only a person can ..."."""
        if self.me.origin is not Origin.PERSON:
            raise Forbidden(f"Only a person can {action}.", fix="Ask the user.")

    def check_links(self, task: Task) -> None:
        """Raise unless the task's needs and gates exist, and its needs form no cycle."""
        for gate in task.gates:
            self.checkpoint(gate)
        graph, waiting = {task.id: task.needs}, list(task.needs)
        while waiting:  # Through closed tasks too, since they can be opened again.
            if (id := waiting.pop()) not in graph:
                graph[id] = self.task(id).needs
                waiting += graph[id]
        check_acyclic(graph)


def _raise_not_found(kind: type[Task | Checkpoint], id: str) -> NoReturn:
    raise NotFound(f"There is no {kind.kind()} {clip(id, 40)!r}.", fix="The board lists their ids.")


def check_open(task: Task) -> None:
    """Raise Taken if the task is closed."""
    if task.closing:
        raise Taken(f"Task {task.id} is {task.closing.state} already.", fix="Reopen it if there is more to do.")


def check_acyclic(needs: Mapping[str, Sequence[str]]) -> None:
    """Raise Invalid if the dependencies form a cycle."""
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = clip(" needs ".join(reversed(error.args[1])), 500)
        raise Invalid(f"That would be a dependency cycle: {cycle}.", fix="Leave one of those needs out.") from error
