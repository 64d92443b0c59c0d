"""A real Valkey on loopback, with a password."""

import subprocess

import valkey

from tests.helpers.machine import eventually, free_port
from tests.helpers.services import program


class Valkey:
    password = "Zq7fake91"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = valkey.Valkey.from_url(self.url)
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", self.password]
        self.process = subprocess.Popen(
            [program("valkey-server"), *options], cwd=self.folder, stdout=subprocess.DEVNULL
        )
        eventually(self._answers)

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def calls(self):
        stats = self.client.info("commandstats")
        return sum(each["calls"] for name, each in stats.items() if name != "cmdstat_info")

    def _answers(self):
        try:
            return self.client.ping()
        except valkey.ConnectionError:
            return False
