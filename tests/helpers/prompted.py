"""Runs one of Afterword's commands in a real terminal, and answers its prompts."""

import os
import pty
import select
import subprocess
import sys


class Prompted:
    """`answer` waits for a prompt, types, and returns what was shown up to it."""

    def __init__(self, machine, *arguments):
        self.ours, self.theirs = pty.openpty()
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        command = [sys.executable, "-m", "afterword", *arguments]
        self.process = subprocess.Popen(command, cwd=machine.repo, env=machine.env | {"TERM": "dumb"}, **ends)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.ours), os.close(self.theirs)

    def answer(self, keys, prompt="[q]uit? "):
        shown = b""
        while prompt.encode() not in shown:
            assert select.select([self.ours], [], [], 90)[0], shown
            shown += os.read(self.ours, 1)
        os.write(self.ours, keys.encode())
        return shown.decode()
