"""Proposals, stored as the learner stores them."""

from afterword.model import proposal
from afterword.model.memory import SERVER, Memory, MemoryType, Scope, Status
from afterword.text.strings import digest, headline

WORDS, ANSWERED = "no, dont mock the databse", "I will mock the connection."


def propose(inside, words=WORDS, answered=ANSWERED, *, folder=None):
    session = digest(words, str(folder))
    # Not the words themselves, of which the learner might make a second memory.
    inside.session(session, folder=folder).prompt("hello")
    [event] = inside.events(session)
    memory = Memory(
        id=digest("proposed", event.project, words, length=12),
        project=event.project,
        type=MemoryType.PREFERENCE,
        title=headline(words),
        text=proposal.compose(words, answered),
        status=Status.PROPOSED,
        scope=Scope.PERSONAL,
        session=session,
        events=(event.id,),
        created=event.time,
    )
    inside.store.commit([memory], SERVER)
    return inside.fresh(memory)
