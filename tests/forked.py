"""Run the real command in a process of its own, without paying for its start each time.

A start takes two seconds, and the tests run hundreds of commands and servers. So each is forked
from a parent that has imported `tests.warm_parent`, and has run no command.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "tests.warm_parent"])


class Forked:
    """A running command, with as much of `subprocess.Popen` as the tests need."""

    def __init__(self, arguments, *, env, stdout, stderr, start_new_session=False):
        told = (arguments, env, (stdout, stderr), start_new_session)
        self._process = _context.Process(target=_run, args=told)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self._process.exitcode


def run_forked(arguments, environment):
    """Like `subprocess.run` of the command, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        code = Forked(arguments, env=environment, stdout=stdout, stderr=stderr).wait()
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())


def _run(arguments, environment, outputs, start_new_session):
    if start_new_session:
        os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["loanscore", *arguments]
    from loanscore_app.cli.main import main

    main()
