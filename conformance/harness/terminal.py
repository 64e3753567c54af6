"""A command on a pseudo-terminal, so that it prints what a person would see."""

import os
import pty
import re
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .environment import PATIENCE


def pattern(shown: list[str]) -> str:
    """Matches those lines. `…` is any text within a line, and on its own any number of lines."""
    return "".join(
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r" *\n"
        for line in shown
    )


class Command:
    """Runs a shell's command in a process group of its own, until it ends or is closed."""

    def __init__(self, text: str, folder: Path, variables: dict[str, str]) -> None:
        # A shell's background job ignores Ctrl-C, and the command would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self._screen, device = pty.openpty()
        self._unread = b""
        self._process = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", text],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=device,
            stderr=device,
            start_new_session=True,
        )
        os.close(device)

    @property
    def _output(self) -> str:
        """What has been printed and not yet expected, without colours and overwritten lines."""
        text = self._unread.decode(errors="replace").replace("\r\n", "\n")
        return re.sub(r"\x1b\[[0-9;]*[A-Za-z]|[^\n]*\r", "", text)

    def _read(self, deadline: float) -> bool:
        """Waits for more output, and returns false at its end."""
        ready = select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready, f"{self._process.args!r} printed only:\n{self._output}"
        try:
            more = os.read(self._screen, 65536)
        except OSError:  # Linux reports the end of a terminal as an error.
            return False
        self._unread += more
        return bool(more)

    def expect(self, shown: list[str]) -> None:
        """Waits until these are the next lines."""
        deadline = time.monotonic() + PATIENCE
        while not (match := re.match(pattern(shown), self._output)):
            assert self._read(deadline), f"{self._process.args!r} ended with:\n{self._output}"
        self._unread = self._output[match.end() :].encode()

    def finish(self) -> tuple[int, str]:
        """Waits for the end, and returns the exit code and the remaining output."""
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        return self._process.wait(PATIENCE), self._output

    def interrupt(self) -> None:
        """Does what Ctrl-C does, and waits for the end."""
        os.killpg(self._process.pid, signal.SIGINT)
        self.finish()

    def close(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._screen)
