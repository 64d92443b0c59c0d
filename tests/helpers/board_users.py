"""People and agents at one board, inside the server."""

import itertools

from afterword.access.ops import users
from afterword.board.ops import board
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.server.mcp.catalog import TOOLS

_numbers = itertools.count()


class Caller:
    def __init__(self, inside, origin, *, user=LOCAL_USER, role="", holder=""):
        self.inside, self.actor, self.holder = inside, Actor(user, origin, role), holder

    def context(self, folder=None):
        return self.inside.services.context(self.actor, str(folder or self.inside.repo), holder=self.holder)

    def do(self, operation, *, folder=None, **arguments):
        return operation.run(self.inside.services, self.context(folder), arguments)

    def tool(self, name, /, **arguments):
        return TOOLS[name].call(self.inside.services, self.context(), arguments)

    def states(self):
        return {task.title: task.state for task in self.do(board.read_board).tasks}


def person(inside, **options):
    return Caller(inside, Origin.PERSON, **options)


def agent(inside, **options):
    return Caller(inside, Origin.AGENT, **{"holder": f"{next(_numbers):08x}", **options})


def add_users(inside, *names, role="member"):
    for name in names:
        inside.do(users.add_user, name=name, role=role)


def through(session, caller, tool, /, **arguments):
    """The session calls one of our tools over its bridge. Gives what its hook adds."""
    reply = [{"type": "text", "text": caller.tool(tool, **arguments)}]
    return session.tool(f"mcp__afterword__{tool}", reply)
