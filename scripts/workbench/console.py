# SPDX-License-Identifier: GPL-2.0
"""Progress and errors. All go to standard error, which leaves standard output to the guest."""

from __future__ import annotations

import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

# As with env(1) and timeout(1): unlikely to be the status of the command that was asked for.
FAILURE_STATUS = 125
LOG_LINES_SHOWN = 40
ERROR = re.compile(r"(^| )(error|ERROR|E)(:|\[E)|\*\*\* ")

Command = Sequence["str | Path"]


class Failure(Exception):
    """An error whose message names the cause and, where there is one, the cure."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Keeps control codes in a log from reaching the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text.replace("\r", ""))


def run_main(main: Callable[[], int]) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except Failure as failure:
        say(f"error: {failure}")
        sys.exit(FAILURE_STATUS)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def capture(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a quick command and returns its output."""
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        words = shlex.join(map(str, command))
        raise Failure(f"`{words}` failed:\n{printable(done.stdout + done.stderr).strip()}")
    return done.stdout


def run_logged(
    title: str,
    command: Command,
    log: Path,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """Runs a slow command into a log, and shows that it is getting somewhere."""
    say(f"{title} ...")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        _show_progress(process, log)
    finally:
        process.terminate()
        process.wait()
    if process.returncode < 0:
        # Killed, so its output files may be cut short: not a Failure, which is a clean stop.
        say(f"error: {title} was killed by signal {-process.returncode}")
        sys.exit(FAILURE_STATUS)
    if process.returncode:
        raise Failure(f"{title} failed. From logs/{log.name} in the cache:\n{_excerpt(log)}")


def _excerpt(log: Path) -> str:
    """A parallel build runs on for a while, so its first error is seldom at the end."""
    lines = printable(log.read_text(errors="replace")).splitlines()
    errors = (index for index, line in enumerate(lines) if ERROR.search(line))
    start = max(0, next(errors, len(lines) - LOG_LINES_SHOWN + 3) - 3)
    return "\n".join(lines[start : start + LOG_LINES_SHOWN])


def _last_lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 16384))
        return printable(file.read().decode(errors="replace")).splitlines()


def _show_progress(process: subprocess.Popen[bytes], log: Path) -> None:
    terminal = sys.stderr.isatty()
    erase = "\r\x1b[K" if terminal else ""
    start = time.monotonic()
    while True:
        try:
            process.wait(timeout=1 if terminal else 60)
            break
        except subprocess.TimeoutExpired:
            minutes, seconds = divmod(int(time.monotonic() - start), 60)
            latest = " ".join("".join(_last_lines(log)[-1:]).split())
            line = f"  {minutes}:{seconds:02} {latest}"[: shutil.get_terminal_size().columns - 1]
            print(erase + line, end="" if terminal else "\n", file=sys.stderr, flush=True)
    print(erase, end="", file=sys.stderr, flush=True)
