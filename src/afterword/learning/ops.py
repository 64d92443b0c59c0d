"""The operation that returns what has been learned of a project, and of how the person works."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.learning.personal_profile import personal_profile
from afterword.model.event import now
from afterword.model.memory import Memory, profile_id
from afterword.projects.resolve import project_to_read


class ProfileRequest(Request, frozen=True):
    project: ProjectName = ""


class Profile(Struct):
    project: Annotated[Memory | None, Meta(description="Its key files, its concepts, and how to build and test it.")]
    person: Annotated[list[Memory], Meta(description="The preferences that hold in any project.")]


@operation("POST", "/v1/profile", Need.READ)
def profile(context: Context, request: ProfileRequest) -> Profile:
    """Read what has been learned of the project, and of how the person works."""
    project = project_to_read(context, request.project)
    page = context.store.memory(profile_id(project.id)) if project else None
    person = personal_profile(context.store, now()) if context.settings.personal_profile else []
    return Profile(page if page and page.is_live(now()) else None, person)
