"""Run the application under uvicorn, in workers that stop when they should."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from loanscore_app import process_log
from loanscore_app.api.connection import Connection

_MOST_CONNECTIONS = 10_000
_KEEP_ALIVE_SECONDS = 75
"""This is longer than a load balancer's, so that the balancer is the one to close a connection."""
_SHUTDOWN_SECONDS = 120
_WORKER_HEALTH_CHECK_SECONDS = 60
_FAILED_TO_START = 3
"""The exit code that uvicorn's own command gives."""


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        # While this process holds the port, a new caller would wait and not be refused.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def worker() -> ASGIApp:
    """Make the application, in a process that stops if its parent is killed."""
    # The parent of several workers never needs the application, which is slow to import.
    from loanscore_app.api.application import create_app

    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[parent], name="parent", daemon=True).start()
    return create_app()


def _stop_after(parent: BaseProcess) -> None:
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def run(*, host: str, port: int, workers: int, root_path: str) -> None:
    config = uvicorn.Config(
        f"{__name__}:worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        root_path=root_path,
        http=Connection,
        log_config=process_log.configuration("loanscore", "uvicorn"),
        # A query can hold an applicant's id, which must stay out of the process log.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=_WORKER_HEALTH_CHECK_SECONDS,
    )
    if workers > 1:
        _Workers(config, sockets=[config.bind_socket()]).run()
        return

    server = uvicorn.Server(config)
    with suppress(KeyboardInterrupt):
        server.run()
    if not server.started:
        sys.exit(_FAILED_TO_START)
