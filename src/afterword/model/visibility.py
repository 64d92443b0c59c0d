"""What one user may see and write in a store."""

from afterword.model.memory import Memory


class Visibility:
    """A user's view, with access to every project. The subclass in `store.rights` narrows that."""

    # Whether the user's preferences follow them from project to project.
    has_profile = True

    def __init__(self, user: str | None, only_role: str = "") -> None:
        # None for the server's own work, which sees what is personal to anyone.
        self.user = user
        # An isolated agent sees what its own role wrote, and what no role did.
        self.only_role = only_role

    def sees(self, owner: str, role: str) -> bool:
        """Return whether the user sees what has this owner and was written in this role.

        `owner` is empty for what is shared.
        """
        return (self.user is None or owner in ("", self.user)) and (not self.only_role or role in ("", self.only_role))

    def sees_memory(self, memory: Memory) -> bool:
        """Return whether the user sees the memory, and may read its project."""
        return self.sees(memory.owner, memory.role) and self.admits(memory.project)

    def admits(self, project: str) -> bool:
        """Return whether the user may read the project."""
        return True

    def check_write(self, project: str) -> None:
        """Raise Forbidden if the user may only read the project."""

    def check_name(self, name: str) -> None:
        """Raise Forbidden if the user may not give a project this name."""

    def name_in(self, project: str) -> str:
        """Return what the project's upstream server calls the user."""
        return self.user or ""


EVERYTHING = Visibility(None)
