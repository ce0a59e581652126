"""The real command, a real server process and a real PostgreSQL, for tests to drive."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

COMMAND = [str(Path(sys.executable).with_name("loanscore"))]


def environment(**settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LOANSCORE_")}
    return kept | {f"LOANSCORE_{name.upper()}": str(value) for name, value in settings.items()}


def loanscore(*arguments, code=0, **settings):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(**settings),
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


class Server:
    def __init__(self, models, *, workers=1, command=None, key=None, **settings):
        self.models, self.port = models, free_port()
        self.settings = {"models": models, **settings}
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [
            *(command or [*COMMAND, "serve"]),
            "--port",
            str(self.port),
            "--workers",
            str(workers),
        ]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, timeout=120, headers=headers, trust_env=False)
        self.get, self.post, self.workers = self.client.get, self.client.post, workers

    def start(self):
        handle, name = tempfile.mkstemp(suffix=".log")
        self.output_file = Path(name)
        self.process = subprocess.Popen(
            self.command,
            env=environment(**self.settings),
            stdout=handle,
            stderr=handle,
            start_new_session=True,
        )
        os.close(handle)
        eventually(self._started, 180)
        return self

    def _started(self):
        assert self.process.poll() is None, self.output
        with suppress(httpx.TransportError):
            return self.output.count("startup complete") >= self.workers and self.get(
                "/health/live"
            )
        return False

    @property
    def output(self):
        return self.output_file.read_text()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.output_file.unlink(missing_ok=True)

    def run(self, *arguments, code=0):
        """A command on the same registry and log."""
        return loanscore(*arguments, code=code, **self.settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.client.close()
        self.kill()


class Postgres:
    def __init__(self, binaries):
        self.binaries, self.port, self.made = binaries, free_port(), 0
        self.folder = Path(tempfile.mkdtemp(prefix="loanscore-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            subprocess.run(["chown", self.user, self.folder], check=True)
        self._run(
            "initdb", "-D", "data", "-U", "postgres", "--auth=trust", "-E", "UTF8", "--no-sync"
        )

    def _run(self, program, *arguments):
        subprocess.run(
            [self.binaries / program, *arguments],
            user=self.user,
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        self.made += 1
        self._run(
            "createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", f"log{self.made}"
        )
        return f"postgresql://postgres@127.0.0.1:{self.port}/log{self.made}"


@contextmanager
def background(*command, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()
