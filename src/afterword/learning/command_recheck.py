"""Once after an upgrade, holds the lessons, workflows and profiles that earlier rules stored to today's."""

from afterword.learning.learner import Learner
from afterword.model import lookup_keys
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.jobs import JobRun
from afterword.model.memory import SERVER, Origin, profile_id
from afterword.store.protocol import ScopedStore, SystemStore

# A new number has every store checked again.
_JOB = "command rules 2"
_MAX_MEMORIES = 10_000


class CommandRecheck:
    """A background job that goes through the projects one user at a time, and then notes in the journal that it has."""

    def __init__(self, system: SystemStore, learner: Learner) -> None:
        self._system, self._learner = system, learner
        # Each a project and a user. None until the journal has been asked.
        self._waiting: list[tuple[str, str]] | None = None

    def work(self) -> bool:
        """Check what one user has in one project, and return whether more is waiting."""
        store = self._system.unrestricted
        if self._waiting is None:
            self._waiting = [] if _JOB in self._system.jobs() else _learners(store)
        if not self._waiting:
            return False
        if self._system.is_locked(self._waiting[-1][0]):
            self._waiting.insert(0, self._waiting.pop())
            return False
        # Taken first, so that a fault in one project does not hold up the others.
        project, user = self._waiting.pop()
        try:
            self._learner.recheck_commands(project, user)
        except Unavailable:
            self._waiting.insert(0, (project, user))
            raise
        if not self._waiting:
            store.commit([JobRun(_JOB, "done")], SERVER)
        return bool(self._waiting)


def _learners(store: ScopedStore) -> list[tuple[str, str]]:
    """Return each project with each user from whose commands something was learned in it."""
    found = set()
    for project in store.projects():
        if store.sharing(project.id):  # Its upstream server does this.
            continue
        learned = store.memories_by_key(project.id, [lookup_keys.LESSON, lookup_keys.WORKFLOW], now(), _MAX_MEMORIES)
        found |= {(project.id, each.author) for each in learned if each.origin is Origin.TOOL}
        found |= {(project.id, last.user) for last in store.versions(profile_id(project.id))[-1:]}
    return sorted(found)
