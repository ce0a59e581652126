"""Run the application under uvicorn, in workers that stop when they should."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from loanscore_app import process_log
from loanscore_app.api.connection import Connection
from loanscore_app.settings import service_settings

_MOST_CONNECTIONS = 10_000


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        """While this process holds the port, a new caller would wait and not be refused."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def worker() -> Any:
    """The application, in a process that stops if its parent is killed."""
    from loanscore_app.api.application import create_app

    if parent := multiprocessing.parent_process():

        def stop_after_parent() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_after_parent, name="parent", daemon=True).start()
    settings = service_settings()
    Connection.patience = settings.transfer_timeout
    return create_app(settings)


def run(host: str, port: int, workers: int, root_path: str) -> None:
    config = uvicorn.Config(
        f"{__name__}:worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        root_path=root_path,
        http=Connection,
        log_config=process_log.configuration("loanscore", "uvicorn"),
        access_log=False,  # A query can hold an applicant's id.
        proxy_headers=False,
        server_header=False,
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_keep_alive=75,  # Longer than a load balancer's, which then closes first.
        timeout_graceful_shutdown=120,
        timeout_worker_healthcheck=60,
    )
    if workers > 1:
        return _Workers(config, sockets=[config.bind_socket()]).run()
    with suppress(KeyboardInterrupt):
        (server := uvicorn.Server(config)).run()
    return None if server.started else sys.exit(3)
