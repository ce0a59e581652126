"""The real command, a real server process and a real PostgreSQL, for tests to drive."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
import psycopg

from tests.forked import Forked, run_forked

COMMAND = [str(Path(sys.executable).with_name("loanscore"))]
ADMIN_KEY = "the-tests-own-key-with-every-scope"


def environment(**settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LOANSCORE_")}
    return kept | {f"LOANSCORE_{name.upper()}": str(value) for name, value in settings.items()}


def loanscore(*arguments, code=0, **settings):
    done = run_forked(list(map(str, arguments)), environment(**settings))
    assert done.returncode == code, done.stderr
    return done


def installed_loanscore(*arguments, code=0, **settings):
    """The same through the installed script, which starts with nothing imported."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as line:
        return line.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


class Server:
    """A process of `loanscore serve`. It is forked as commands are, unless `command` starts it."""

    def __init__(self, models, *, workers=1, command=None, key=ADMIN_KEY, **settings):
        """With `key=None`, it has no keys unless the settings or the registry give it some."""
        if key == ADMIN_KEY:
            settings.setdefault("api_keys", key)
        self.models, self.port = models, free_port()
        self.settings = {"models": models, **settings}
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = command
        self.options = ["--port", str(self.port), "--workers", str(workers)]
        self.headers = headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, timeout=120, headers=headers, trust_env=False)
        self.get, self.post, self.workers = self.client.get, self.client.post, workers

    def start(self):
        handle, name = tempfile.mkstemp(suffix=".log")
        os.close(handle)
        self.output_file = Path(name)
        self.process = self._launch()
        eventually(self._started, 180)
        return self

    def _launch(self):
        options = {"env": environment(**self.settings), "start_new_session": True}
        if not self.command:
            path = self.output_file
            return Forked(["serve", *self.options], stdout=path, stderr=path, **options)
        with self.output_file.open("ab") as file:
            command = [*self.command, *self.options]
            return subprocess.Popen(command, stdout=file, stderr=file, **options)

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


InstalledServer = partial(Server, command=[*COMMAND, "serve"])
"""It starts with nothing imported, for tests of a server's start, memory or signals."""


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

    def execute(self, statement, url=None):
        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            result = connection.execute(statement)
            return result.fetchall() if result.description else None

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def set_to(self, name, value):
        """A setting of the whole server, for a time."""
        try:
            self.execute(f"ALTER SYSTEM SET {name} = '{value}'")
            self.execute("SELECT pg_reload_conf()")
            yield
        finally:
            self.execute(f"ALTER SYSTEM RESET {name}")
            self.execute("SELECT pg_reload_conf()")

    @contextmanager
    def frozen(self):
        parent = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        parent.suspend()
        children = parent.children()
        try:
            for child in children:
                child.suspend()
            yield
        finally:
            for process in (*children, parent):
                process.resume()

    def start(self):
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        self.made += 1
        self.execute(f"CREATE DATABASE log{self.made}")
        return self.url(f"log{self.made}")


@contextmanager
def background(*command, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()
