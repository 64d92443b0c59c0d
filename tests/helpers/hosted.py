"""A server's real routes on a real port, in this process; and people's machines that connect to it."""

import asyncio
import itertools
import threading

import uvicorn

from afterword.access.ops import users
from afterword.access.tokens import new_secret
from afterword.server import port
from afterword.server.app import build_app
from afterword.server.auth import AuthMiddleware
from afterword.server.connections import OpenConnections
from afterword.server.mcp.lazy import LazyMcp
from afterword.server.sign_in import SignIn
from afterword.sharing.ops import share as share_ops

from tests.helpers.inside import Inside
from tests.helpers.machine import Rest, free_port, repository

REMOTE = "git@example.com:acme/shop.git"


class Hosted(Inside):
    def __init__(self, folder, database_url="", **settings):
        self.folder, self.settings, self.token = folder, {"port": free_port(), **settings}, new_secret()
        self.machines = []
        super().__init__(folder / "server", database_url=database_url)
        self.start()

    def open(self):
        super().open(**self.settings)
        self.services.info.token = self.token

    def start(self):
        sock, sign_in = port.listen(self.services), SignIn(self.token, self.store.signing_key())
        self.url, self._leaving = self.services.info.url, threading.Event()

        async def until_stopped():
            while not self._leaving.is_set():
                await asyncio.sleep(0.02)

        async def serve():
            app = build_app(self.services, LazyMcp(self.services), sign_in, self._leaving.set, self._leaving.is_set)
            door = AuthMiddleware(app, self.services, sign_in)
            config = uvicorn.Config(door, http=OpenConnections().protocol(), lifespan="off", log_config=None, ws="none")
            server = uvicorn.Server(config)
            server.main_loop = until_stopped
            await server.serve([sock])

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()

    def stop(self):
        self._leaving.set()
        self._thread.join()

    def close(self):
        self.stop()
        for each in (self, *self.machines):
            each.store.close(tidy=False)

    def user(self, name, **arguments):
        return Rest(self.url, self.do(users.add_user, name=name, **arguments).token)

    def machine(self, user=None, *, share=True):
        """With a clone of the team's repository."""
        folder = self.folder / f"machine-{len(self.machines)}"
        self.machines.append(machine := Relayed(folder, repo=repository(folder / "shop", REMOTE)))
        machine.numbers = itertools.count(len(self.machines) * 10**6)  # Events get their ids from it.
        if user:
            machine.do(share_ops.connect, url=self.url, token=user.token)
        if user and share:
            machine.do(share_ops.share)
        return machine


class Relayed(Inside):
    def exchange(self):
        """As the relay does in the background."""
        self.consolidate()
        done = [self.services.relay.exchange(each) for each in self.services.relay.shared()]
        return next(each for each in done if not each.project.startswith("@"))
