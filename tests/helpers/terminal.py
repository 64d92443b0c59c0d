"""A terminal with a real agent program in it, which a test reads and types into as a person would."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time

import pyte

from tests.helpers.real_agents import PREFIX, RIG

ENTER, ESCAPE, DOWN, SHIFT_LEFT = "\r", "\x1b", "\x1b[B", "\x1b[1;2D"
SHELL_PROMPT = "shell$"
_ROWS, _COLUMNS = 100, 160
_PATIENCE = 120
# Claude Code ignores keys in a dialog's first moments, and Gemini CLI takes Enter just after a paste for a new line.
# Neither shows it. A busy machine only makes the wait longer.
_GUARD_SECONDS = 0.5


class Screen(pyte.Screen):
    def report_device_status(self, mode, private=False):
        if not private:
            super().report_device_status(mode)

    def select_graphic_rendition(self, *attributes, private=False):
        """Colours do not matter here."""


class Terminal:
    """It starts with a shell, in which the agent's command talks to a model that plays `steps`."""

    def __init__(self, machine, agent, steps=()):
        script, self._log = machine.folder / "script.json", machine.folder / "requests.jsonl"
        script.write_text(json.dumps({"steps": steps}))
        self._log.touch()
        self._agent = agent
        self._pty, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (_ROWS, _COLUMNS))
        self._screen = Screen(_COLUMNS, _ROWS)
        self._screen.write_process_input = self.press
        self._stream = pyte.ByteStream(self._screen)
        places = ["--prefix", PREFIX, "--home", machine.user_home, "--cwd", machine.repo]
        command = [
            sys.executable,
            RIG.with_name("interactive.py"),
            agent,
            *places,
            "--script",
            script,
            "--log",
            self._log,
        ]
        self._rig = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._rig.kill()
        self._rig.wait()
        os.close(self._pty)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).strip()

    def wait_until(self, check):
        """The screen is read meanwhile, or the agent would block."""
        deadline = time.monotonic() + _PATIENCE
        while not check():
            assert time.monotonic() < deadline, f"It never happened. The screen:\n{self.text}"
            time.sleep(0.05)
            while select.select([self._pty], [], [], 0)[0]:
                self._stream.feed(os.read(self._pty, 65536))

    def see(self, text):
        self.wait_until(lambda: text in self.text)

    def press(self, keys):
        os.write(self._pty, keys.encode())

    def wait_for_shell(self):
        self.wait_until(lambda: self.text.endswith(SHELL_PROMPT))

    def run(self, command):
        """Type a command at the shell's next prompt, on a cleared screen."""
        self.wait_for_shell()
        self._screen.reset()
        self.press(command + ENTER)

    def send(self, text):
        """Paste a message, and press Enter once the agent shows it. An earlier Enter could count as pasted."""
        shown = self.text.count(text)
        self.press(f"\x1b[200~{text}\x1b[201~")
        self.wait_until(lambda: self.text.count(text) > shown)
        if self._agent == "gemini":
            self._wait_out_guard()
        self.press(ENTER)

    def choose(self, label):
        """Choose a numbered option, and wait for the dialog to close."""
        option = self._press_number_of(label)
        self.wait_until(lambda: not option.search(self.text))

    def choose_and_type(self, label, text):
        """Choose a numbered option that takes text, and send that."""
        self._press_number_of(label)
        self._wait_out_guard()
        self.send(text)

    def wait_for_requests(self, count):
        """Wait until the model has been asked for so many of its steps."""
        self.wait_until(lambda: self._log.read_text().count('"lane": "main"') >= count)

    def _press_number_of(self, label):
        option = re.compile(rf"(\d)\. +{re.escape(label)}")
        self.wait_until(lambda: option.search(self.text))
        self._wait_out_guard()
        self.press(option.search(self.text)[1])
        return option

    def _wait_out_guard(self):
        takes_keys_at = time.monotonic() + _GUARD_SECONDS
        self.wait_until(lambda: time.monotonic() > takes_keys_at)
