"""The operation that makes an episode's page. The routes for memories then edit it and share it."""

from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.lookup import find_episode
from afterword.episodes.page_lookup import begins, episode_page, pages_of
from afterword.episodes.pages import EpisodePages
from afterword.memories import consent
from afterword.model.errors import NotFound
from afterword.model.memory import Memory, Status


class EpisodePageRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(max_length=200)]
    project: ProjectName = ""


@operation("POST", "/v1/episodes/page", Need.WRITE)
def make_episode_page(context: Context, request: EpisodePageRequest, handoffs: Handoffs, pages: EpisodePages) -> Memory:
    """Return an episode's page, after making it or bringing it up to date. Edit and share it as any memory."""
    store = context.store
    project, episode = find_episode(context, request.project, request.id, handoffs)
    store.visibility.check_write(project)
    store.ingest_wiki_edits()
    if consent.is_person(context) and episode_page(store, project, episode) is None:
        own = (page for page in pages_of(store, project, episode) if begins(page, episode))
        restored = [page.revised(status=Status.ACTIVE) for page in own if page.status is Status.ARCHIVED]
        store.commit(restored[:1], context.actor)
    pages.write(project, context.actor.user, episode.id)
    if (page := episode_page(store, project, episode)) is None:
        fix = "The user can ask for it, in the viewer."
        raise NotFound(f"The page of episode {episode.id} is archived, or tells of another role's work too.", fix=fix)
    return page
