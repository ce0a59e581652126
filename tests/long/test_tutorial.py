"""Run the README's and the tutorial's commands as they are printed, and check what they print."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.books import ROOT
from tests.conftest import needs
from tests.manual import examples
from tests.running import environment, eventually, free_port, listening

pytestmark = pytest.mark.long
SERVES = re.compile(r"^(\w+=\S+ )*(make run|loanscore serve)\b", re.MULTILINE)
RUNS_THESE_TESTS = "make test\n"
VARIES = re.compile(
    r"\d{8}-\d{6}-[0-9a-f]{4}"  # A version.
    r"|[0-9a-f]{30}-\d+"  # A decision.
    r"|\d{4}-\d\d-\d\dT[\d:.+]+Z?"  # A time.
    r"|localhost:\d+"
)
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


class Terminal:
    """A shell in a folder that looks like a checkout after `make install`."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.port = folder, stack, free_port()
        self.server = None
        (folder / ".venv").mkdir()
        (folder / ".venv/bin").symlink_to(Path(sys.executable).parent)
        (folder / "Makefile").symlink_to(ROOT / "Makefile")
        for name in ("requirements.txt", "pyproject.toml", ".venv/installed"):
            (folder / name).touch()
        # The pages say port 8000, which may be taken. curl is told where that port really is.
        (folder / ".curlrc").write_text(f"connect-to localhost:8000:127.0.0.1:{self.port}\nsilent")
        (folder / ".exported").touch()
        self.environment = environment(port=self.port) | {"CURL_HOME": str(folder)}
        stack.callback(self.stop_serving)

    def run(self, commands):
        """Variables and the working folder carry over to the next commands."""
        exported = self.folder / ".exported"
        script = f"source {exported}; set -e -o pipefail\n{commands}"
        started = {"cwd": self.folder, "env": self.environment, "text": True}
        if SERVES.search(commands):
            self.stop_serving()
            self.server = subprocess.Popen(
                ["bash", "-c", script], start_new_session=True, **started
            )
            eventually(self._is_ready, seconds=300)
            return ""
        script += f'\n(export -p; printf "cd %q" "$PWD") > {exported}'
        done = subprocess.run(["bash", "-c", script], capture_output=True, **started)
        assert done.returncode == 0, f"{commands}\n{done.stderr}"
        return done.stdout

    def _is_ready(self):
        assert self.server.poll() is None
        address = f"http://127.0.0.1:{self.port}/health/ready"
        return listening(self.port) and httpx.get(address, trust_env=False).is_success

    def stop_serving(self):
        if self.server:
            os.killpg(self.server.pid, signal.SIGTERM)
            self.server.wait(30)
            eventually(lambda: not listening(self.port))
            self.server = None


def is_alike(shown, printed):
    """The words must be the same. A number may be a little off, as on another processor."""
    shown, printed = (" ".join(VARIES.sub("@", line).split()) for line in (shown, printed))
    if NUMBER.sub("#", shown) != NUMBER.sub("#", printed):
        return False
    shown_numbers, printed_numbers = (
        [float(number.replace(",", "")) for number in NUMBER.findall(line)]
        for line in (shown, printed)
    )
    return shown_numbers == pytest.approx(printed_numbers, rel=0.05, abs=0.005)


def assert_shows(shown, printed):
    """Each line that is shown must be printed, in that order. `...` stands for lines left out."""
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            assert any(is_alike(line, other) for other in remaining), f"{line}\n\n{printed}"


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_run_and_print_what_the_page_shows(page, tmp_path):
    needs("curl")
    shown = [example for example in examples(ROOT / page) if example.commands != RUNS_THESE_TESTS]
    assert sum(example.output is not None for example in shown) >= 2
    with ExitStack() as stack:
        terminal = Terminal(tmp_path, stack)
        for commands, output in shown:
            printed = terminal.run(commands)
            if output is not None:
                assert_shows(output, printed)
