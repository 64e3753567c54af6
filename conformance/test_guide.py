"""The guide, followed as it is written: its files, its commands and the output that it shows.

A block after "Save this as `NAME`:" or "Add this to `NAME`:" goes into that file. A `console` block
is typed into the first terminal, unless it begins with "# Terminal N". Commands in those terminals
go on running, and a later block shows what they print next.
"""

import os
import re
import shutil
import socket
import time
from contextlib import ExitStack, closing
from pathlib import Path

from harness.environment import BINARY, PATIENCE, ROOT, missing, without_settings
from harness.terminal import Command, pattern

BLOCK = re.compile(r"(?ms)(?:(?:Save this as|Add this to) `([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```")
# These only read. They are repeated while an MQTT message may still be on its way to the broker.
READS = re.compile(r"triplewire (query|source show) ")
# These change the shell, so each later command of the first terminal is run after them.
SETTINGS = re.compile(r"(export|umask) ")


class Reader:
    """Someone with an empty folder and a few terminals."""

    def __init__(self, folder: Path, variables: dict[str, str], stack: ExitStack) -> None:
        self._folder, self._variables, self._stack = folder, variables, stack
        self._settings = ""
        self._running: dict[str, Command] = {}

    def _start(self, text: str) -> Command:
        return self._stack.enter_context(closing(Command(text, self._folder, self._variables)))

    def follow(self, block: str) -> None:
        if block.startswith("# Terminal "):
            terminal, block = block.split("\n", 1)
        else:
            terminal = None
            assert block.startswith("$ "), block
        for step in filter(None, re.split(r"(?m)^(?=\$ |\^C)", block)):
            first, *shown = step.splitlines()
            if terminal is None:
                self._run(first.removeprefix("$ "), shown)
            elif first == "^C":
                self._running.pop(terminal).interrupt()
            elif first.startswith("$ "):
                assert terminal not in self._running, f"{terminal} is busy"
                self._running[terminal] = self._start(first.removeprefix("$ "))
                self._running[terminal].expect(shown)
            else:
                self._running[terminal].expect([first, *shown])

    def _run(self, text: str, shown: list[str]) -> None:
        deadline = time.monotonic() + (PATIENCE if READS.match(text) else 0)
        while True:
            code, output = self._start(self._settings + text).finish()
            if re.fullmatch(pattern(shown), output):
                break
            assert time.monotonic() < deadline, f"$ {text}\n{output}"
            time.sleep(0.1)
        assert (code != 0) == output.startswith("error: "), f"{text} exited with {code}"
        if SETTINGS.match(text):
            self._settings += f"{text}\n"


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def test_the_commands_print_what_the_guide_shows(tmp_path: Path) -> None:
    programs, folder = tmp_path / "bin", tmp_path / "bakery"
    programs.mkdir()
    folder.mkdir()
    (programs / "triplewire").symlink_to(BINARY)
    path = f"{programs}:{os.environ['PATH']}:/usr/sbin"
    for program in ("mosquitto", "mosquitto_pub", "mosquitto_sub", "jq"):
        if not shutil.which(program, path=path):
            missing(program)

    http, mqtt = free_ports()
    ports = {"8000": http, "8443": http, "1883": mqtt}
    guide = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
    guide = re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), guide)
    variables = without_settings() | {
        "PATH": path,
        "TRIPLEWIRE_LISTEN": f"127.0.0.1:{http}",
        "TRIPLEWIRE_URL": f"http://127.0.0.1:{http}",
        "NO_PROXY": "localhost,127.0.0.1",
        "no_proxy": "localhost,127.0.0.1",
    }

    blocks = BLOCK.findall(guide)
    assert 0 < len(blocks) == guide.count("```") / 2
    with ExitStack() as stack:
        reader = Reader(folder, variables, stack)
        for name, language, text in blocks:
            if name:
                with (folder / name).open("a", encoding="utf-8") as file:
                    file.write(text)
            else:
                assert language == "console", f"neither a file nor commands:\n{text}"
                reader.follow(text)
