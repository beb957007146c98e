# SPDX-License-Identifier: GPL-2.0
"""Runs an interactive program on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import termios
import time

import pyte

CONTROL_SEQUENCE = re.compile(rb"\x1b(\[[0-?]*[@-~]|[()].|[=>78])")


class Terminal:
    def __init__(self, command, cwd, patience=30, size=(40, 240), variables=()):
        self._patience = patience
        self._device, child_end = pty.openpty()
        termios.tcsetwinsize(child_end, size)
        self._first_modes = termios.tcgetattr(self._device)
        self.screen = pyte.Screen(*reversed(size))
        self._emulator = pyte.ByteStream(self.screen)
        self.transcript = b""
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), child_end)
        environment = {**os.environ, "TERM": "xterm", **dict(variables)}
        command = ["setsid", "--ctty", *command]
        self._process = subprocess.Popen(command, cwd=cwd, env=environment, **ends)
        os.close(child_end)
        self._output = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._device)

    def press(self, keys):
        self._output = b""
        os.write(self._device, keys.encode())

    def expect(self, pattern):
        """Waits until what was drawn since the last key matches."""
        deadline = time.monotonic() + self._patience
        while not re.search(pattern, self._text()):
            assert self._read(deadline), f"no '{pattern}' in: {self._text()}"

    def expect_screen(self, pattern):
        """Waits until the screen matches, for a program that draws only what has changed."""
        deadline = time.monotonic() + self._patience
        while not (found := re.search(pattern, text := "\n".join(self.screen.display))):
            assert self._read(deadline), f"no '{pattern}' on the screen:\n{text}"
        return found

    def signal(self, number):
        self._process.send_signal(number)

    def is_restored(self):
        """Whether it has its modes back, the main screen and a cursor."""
        has_left = self.transcript.rfind(b"\x1b[?1049l") > self.transcript.rfind(b"\x1b[?1049h")
        has_modes = termios.tcgetattr(self._device) == self._first_modes
        return has_left and has_modes and not self.screen.cursor.hidden

    def status(self):
        deadline = time.monotonic() + self._patience
        while self._read(deadline):
            pass
        return self._process.wait(self._patience)

    def _text(self):
        return CONTROL_SEQUENCE.sub(b" ", self._output).decode(errors="replace")

    def _read(self, deadline):
        if not select.select([self._device], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        try:
            data = os.read(self._device, 65536)
        except OSError:  # The program has closed its end.
            return False
        self._output += data
        self.transcript += data
        # It has no second screen, so the first is wiped.
        self._emulator.feed(data.replace(b"\x1b[?1049h", b"\x1b[2J"))
        return True
