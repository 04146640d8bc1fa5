"""Connections to the server, set up so that a query means what it means on SQLite."""

import re
from decimal import Decimal
from importlib.metadata import version
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.schema import CreateColumn

from storage.errors import BadDatabaseUrl, StorageUnavailable, UnusableDatabase

_FORM = "Write it as postgresql://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded."
_OLDEST = 14
# The queue holds nothing that the jobs table does not, so a new release of it starts afresh.
QUEUE_SCHEMA = "countersign_queue_" + re.sub(r"\W", "_", version("procrastinate"))
_SEE_THE_QUEUE = (
    f"SELECT set_config('search_path', current_setting('search_path') || ', {QUEUE_SCHEMA}', false)"
)
# Lost connections, deadlocks and serialisation failures, full disks, shutdowns, a standby that is
# not promoted yet, a transaction that sat idle, and a lock that stayed taken.
_PASSING_TROUBLE = ("08", "40", "53", "57", "58", "25006", "25P03", "55P03")
# libpq gives no error code for a connection that the server turned down.
_TURNED_DOWN = re.compile(
    r"authentication failed|does not exist|no password supplied|pg_hba|permission denied for"
    r"|not permitted to log in|invalid \w+ value|does not support SSL"
)


class _Text(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        """PostgreSQL's text cannot hold NUL. Content is in blobs, which keep every byte."""
        return super().dump(obj.replace("\0", "\ufffd"))


class _Number(Loader):
    def load(self, data: Buffer) -> int | Decimal:
        """A sum of integers is an integer."""
        text = bytes(data).decode()
        return int(text) if text.lstrip("-").isdigit() else Decimal(text)


@compiles(CreateColumn, "postgresql")
def _sorted_by_bytes(element: CreateColumn, compiler: Any, **options: Any) -> str:
    """The server's locale would change the order of ids and the meaning of a range of them."""
    text: str = compiler.visit_create_column(element, **options)
    return re.sub(r"^(\S+ TEXT)\b", r'\1 COLLATE "C"', text)


class Server:
    def __init__(self, url: str, silence: float, password: str | None = None) -> None:
        """The server ends a connection that holds a lock and is silent for `silence` seconds."""
        scheme, _, rest = url.partition("://")
        if scheme.partition("+")[0] not in ("postgresql", "postgres") or not rest:
            raise BadDatabaseUrl(f"is not a PostgreSQL URL. {_FORM}")
        try:
            given = conninfo_to_dict(f"postgresql://{rest}")
        except (psycopg.ProgrammingError, UnicodeError):
            # libpq's message may quote the password.
            raise BadDatabaseUrl(f"cannot be read. {_FORM}") from None
        host, port = str(given.get("host", "")), str(given.get("port", ""))
        if not re.fullmatch(r"[\d,]*", port) or "@" in host[1:] + str(given.get("dbname", "")):
            raise BadDatabaseUrl(f"cannot be read. {_FORM}")
        self.silence = silence
        self.name = f"{host or 'localhost'}:{port or 5432}/{given.get('dbname', '')}"
        self._milliseconds = round(silence * 1000)
        self._options: dict[str, Any] = {
            "application_name": "countersign",
            "connect_timeout": 5,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "tcp_user_timeout": self._milliseconds,
            "password": password,
            **given,
            "client_encoding": "UTF8",
        }

    def engine(self, *, writing: bool) -> sa.Engine:
        return sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._connect(writing),
            # Parameters hold people's content, and would otherwise reach the log in a traceback.
            hide_parameters=True,
            use_native_hstore=False,
        )

    def _connect(self, writing: bool) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self._options, autocommit=True)
        connection.adapters.register_dumper(str, _Text)
        connection.adapters.register_loader("numeric", _Number)
        settings: dict[str, object] = {
            # A writer must see what was committed while it waited for its turn.
            "default_transaction_isolation": "read committed" if writing else "repeatable read",
            "idle_in_transaction_session_timeout": self._milliseconds if writing else 0,
            "lock_timeout": self._milliseconds * 2,
            "tcp_user_timeout": self._milliseconds,
            # Nearly every job is done and nearly every post is sent: one plan cannot fit all.
            "plan_cache_mode": "force_custom_plan",
            "jit": "off",
        }
        try:
            self._check(connection.info)
            connection.execute(_setting(settings))
            connection.execute(_SEE_THE_QUEUE)
        except BaseException:
            connection.close()
            raise
        connection.autocommit = False
        connection.read_only = None if writing else True
        return connection

    def _check(self, info: psycopg.ConnectionInfo) -> None:
        if info.server_version < _OLDEST * 10_000:
            raise UnusableDatabase(f"{self.name} is too old. Use PostgreSQL {_OLDEST} or later.")
        if info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            raise UnusableDatabase(
                f"{self.name} cannot hold every language. Make it with `createdb -E UTF8`."
            )

    async def session(self) -> psycopg.AsyncConnection[Any]:
        """A connection for holding a lock or for listening. Its user must keep talking."""
        connection = await psycopg.AsyncConnection.connect(**self._options, autocommit=True)
        try:
            await connection.execute(_setting({"idle_session_timeout": self._milliseconds}))
        except BaseException:
            await connection.close()
            raise
        return connection

    def unavailable(self, error: BaseException | None) -> StorageUnavailable | None:
        """For an error that waiting may cure."""
        if not isinstance(error, psycopg.Error):
            return None
        lost = error.sqlstate is None and isinstance(error, psycopg.OperationalError)
        if not (lost or (error.sqlstate or "").startswith(_PASSING_TROUBLE)):
            return None
        return StorageUnavailable(f"The database {self.name} is not available: {_cause(error)}.")

    def refusal(self, error: BaseException | None) -> BadDatabaseUrl | None:
        """For an error at the first connection that only other settings can cure."""
        if not (isinstance(error, psycopg.Error) and _TURNED_DOWN.search(str(error))):
            return None
        remedy = (
            "Turn TLS on there, or leave sslmode out of the URL."
            if "does not support SSL" in str(error)
            else "Check the user, the password and the name; the database must exist, and that "
            "user must own it."
        )
        return BadDatabaseUrl(f"was turned down by {self.name}: {_cause(error)}. {remedy}")


def _setting(values: dict[str, object]) -> bytes:
    return "; ".join(f"SET {name} = '{value}'" for name, value in values.items()).encode()


def _cause(error: psycopg.Error) -> str:
    first = str(error).strip().partition("\n")[0]
    return first.rpartition("failed: ")[2].removeprefix("FATAL:").strip().rstrip(".")
