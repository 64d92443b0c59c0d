"""Reads everything out of a store, to compare it with another."""

from msgspec.structs import replace


def everything(inside, at):
    store, found = inside.store, {"snapshots": inside.store.snapshots()}
    for project in store.projects():
        kept = list(store.memories(project.id))
        sessions = store.sessions(project.id, limit=99)
        found[project] = (
            sorted(store.aliases(project.id)),
            kept,
            [[(each.since, each.by, each.memory.text) for each in store.versions(memory.id)] for memory in kept],
            store.activity([memory.id for memory in kept]),
            [(replace(session, page=""), store.events(project.id, session.id)) for session in sessions],
            inside.search("walrus csv", project=project.id, now=at),
        )
    return found
