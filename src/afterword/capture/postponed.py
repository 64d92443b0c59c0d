"""Decides which spooled deliveries stay in the spool for now, so that a locked project holds up no other's hooks."""

from afterword.capture.delivery import Delivery
from afterword.model.opt_out import opt_out_id
from afterword.projects.registry import find_project
from afterword.store.protocol import SystemStore


class Postponed:
    """What one pass through the spool has left there. The order within a project, and within a session, is kept."""

    def __init__(self, system: SystemStore) -> None:
        self._system = system
        self._is_locked: dict[str, bool] = {}
        self._sessions: set[str] = set()

    def add_if_locked(self, delivery: Delivery) -> bool:
        """Postpone the delivery if its project is locked or it follows a postponed one, and return whether it was."""
        session = _session_key(delivery)
        if session not in self._sessions and (project := self._project_of(delivery)):
            if project not in self._is_locked:
                self._is_locked[project] = self._system.is_locked(project)
            if self._is_locked[project]:
                self._sessions.add(session)
        return session in self._sessions

    def precedes(self, delivery: Delivery) -> bool:
        """Return whether a postponed delivery must be stored before this one."""
        if not self._sessions:
            return False
        return _session_key(delivery) in self._sessions or self._is_locked.get(self._project_of(delivery), False)

    def _project_of(self, delivery: Delivery) -> str:
        """Return the id of the delivery's project, or an empty string if it has none yet."""
        if not delivery.events:
            return ""
        store, first = self._system.unrestricted, delivery.events[0]
        if project := store.project_of_session(first.agent, first.session):
            return project
        found = find_project(store, delivery.checkout)
        return found.id if found else ""


def _session_key(delivery: Delivery) -> str:
    """Return what a session's events and its opt-outs have in common."""
    return delivery.opt_out.id if delivery.opt_out else opt_out_id(delivery.events[0].session)
