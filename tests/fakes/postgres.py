"""A real PostgreSQL server in a temporary folder, listening on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path

from tests.fakes.gateway import free_port

INSTALL = "PostgreSQL is missing: apt-get install postgresql"
PASSWORD = "p@ss/word-of-the-database"
_SETTINGS = ("shared_buffers=32MB", "max_connections=200", "unix_socket_directories=")


def postgres_programs():
    """Debian keeps them off PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(program).resolve().parent for program in found if program), None)


class Postgres:
    """Use as `with`. Its user is no superuser, signs in with a password and owns each database."""

    def __init__(self, durable=False):
        self._settings = (*_SETTINGS, f"fsync={durable}")
        self.port = free_port()
        self._programs = postgres_programs()
        self._numbers = count(1)
        self._process = None
        # PostgreSQL refuses to run as root.
        self._user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        if self._user:
            shutil.chown(self._folder, "nobody")
        # A locale that sorts unlike SQLite, as most servers' does.
        locale = ["--no-locale", "--locale-provider=icu", "--icu-locale=en-US"]
        options = ["-D", "data", "-U", "admin", "-E", "UTF8", "-N", *locale]
        self._run("initdb", *options, "-A", "trust").wait()
        rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password\n"
        (self._folder / "data" / "pg_hba.conf").write_text(rules)
        self.start()
        self.execute(f"CREATE USER countersign PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        with (self._folder / "log").open("a") as log:
            command = [self._programs / program, *arguments]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._user)

    def start(self):
        """Does nothing if it is up."""
        import psycopg

        if self._process is None:
            settings = [f"--{setting}" for setting in self._settings]
            address = ["-h", "127.0.0.1", "-p", str(self.port)]
            self._process = self._run("postgres", "-D", "data", *address, *settings)
        while True:
            assert self._process.poll() is None, (self._folder / "log").read_text()
            try:
                self.execute("SELECT 1")
                return
            except psycopg.OperationalError:
                time.sleep(0.02)

    def strike(self):
        """Every connection is cut and nothing is written, so the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)

    def kill(self):
        if self._process:
            self.strike()
            self._process.wait()
            self._process = None

    def execute(self, statement, database="postgres"):
        import psycopg

        url = f"postgresql://admin@127.0.0.1:{self.port}/{database}"
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, *, migrated=True):
        """Returns its URL."""
        template = self._migrated if migrated else "template0"
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} OWNER countersign TEMPLATE {template}")
        password = PASSWORD.replace("@", "%40").replace("/", "%2F")
        return f"postgresql://countersign:{password}@127.0.0.1:{self.port}/{name}"

    def drop(self, url):
        self.start()
        self.execute(f"DROP DATABASE {name_in(url)} WITH (FORCE)")

    @cached_property
    def _migrated(self):
        from storage.migrations import migrate

        url = self.new_database(migrated=False)
        db = open_postgres(url)
        migrate(db)
        db.close()
        return name_in(url)


def name_in(url):
    return url.rpartition("/")[2]


def open_postgres(url, clock=lambda: datetime.now(UTC), silence=15):
    from storage.postgres.database import PostgresDatabase

    db = PostgresDatabase(url, clock, silence)
    db.prepare()
    return db
