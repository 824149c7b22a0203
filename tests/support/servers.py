"""PostgreSQL, Redis and an S3 imitation on loopback, each a child of ours that can be crashed and started again."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import redis

from tests.support.doors import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed. `make test` installs it.")
    return found


class Server:
    crash = signal.SIGKILL
    identity = None

    def __init__(self):
        self.port, self._scratch = free_port(), tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._scratch.cleanup()

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as out:
            options = {"cwd": self.folder, "stdout": out, "stderr": out, "start_new_session": True}
            self.process = subprocess.Popen(self.command(), **options, **(self.identity or {}))
        wait_until(self._is_up, explain=log.read_text)

    def stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, self.crash)
        self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError, redis.ConnectionError, httpx.TransportError):
            self.greet()
            return True


class Postgres(Server):
    crash = signal.SIGQUIT  # no shutdown checkpoint, so the next start recovers from the log

    def __init__(self):
        self._bin = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
        super().__init__()
        self.url = f"postgresql://proofpatch@127.0.0.1:{self.port}/postgres"
        if not os.geteuid():  # it refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid}
        options = ["--pgdata=data", "--username=proofpatch", "--auth=trust", "--no-sync", "--no-locale", "-EUTF8"]
        subprocess.run(
            [self._bin / "initdb", *options], cwd=self.folder, check=True, capture_output=True, **(self.identity or {})
        )

    def command(self):
        return [self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def greet(self):
        psycopg.connect(self.url).close()


class Redis(Server):
    """It keeps nothing, so a restart loses every message."""

    def __init__(self):
        self._program = program("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def greet(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()


class Bucket(Server):
    """Moto, which uv installs apart from our own dependencies."""

    def __init__(self):
        super().__init__()
        self.variables = {
            "PROOFPATCH_STORAGE_URL": "s3://proofpatch/runs",
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "not-a-real-id",
            "AWS_SECRET_ACCESS_KEY": "not-a-real-key",
        }

    def command(self):
        uv = [Path(sys.executable).with_name("uv"), "tool", "run", "--python", sys.executable]
        return [*uv, "--from", "moto[s3,server]>=5.1,<6", "moto_server", "-H", "127.0.0.1", "-p", str(self.port)]

    def greet(self):
        httpx.put(f"{self.variables['AWS_ENDPOINT']}/proofpatch").raise_for_status()
