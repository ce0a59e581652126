"""Run the real command in a process of its own, without paying for its imports each time.

Importing takes two seconds, and the tests run hundreds of commands. So each is forked from a server
that has imported the libraries, and has run nothing of the command line.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_PRELOADED = [
    "alembic.command",
    "numba.np.arraymath",
    "psycopg",
    "loanscore.offline.frame_scoring",
    "loanscore_app.service.backups",
    "loanscore_app.served_models",
    "loanscore_training.recalibration",
]
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, *_PRELOADED])


def run_forked(arguments, environment):
    """Like `subprocess.run` of the command, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _context.Process(target=_run, args=(arguments, environment, outputs))
        process.start()
        process.join()
        texts = [path.read_text() for path in outputs]
    return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _run(arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["loanscore", *arguments]
    from loanscore_app.cli.main import main

    main()
