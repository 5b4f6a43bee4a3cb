"""The journal in Postgres, which any number of machines may share. Its tables are in the schema `remit`."""

import asyncio
import re
import secrets
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from remit.contracts.errors import StoreError
from remit.journal import schema
from remit.journal.database import Connection, Rows, T

_TYPES = {"key": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "real": "DOUBLE PRECISION"}
_CONNECTIONS = 8
_PATIENCE_SECONDS = 30  # for a server that restarts or fails over
_MIGRATION_LOCK = int.from_bytes(b"remit")

# A frozen process must not keep a thread's row locked, nor a vanished machine keep its writers alive.
_SESSION = """SET search_path = remit; SET idle_in_transaction_session_timeout = '5s';
    SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"""
_SOCKET = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}


class Postgres:
    """Every commit is synced, and work that a lost connection interrupts is done again on a new one."""

    for_update = "FOR UPDATE"
    is_shared = True

    def __init__(self, url: str) -> None:
        given = _settings_in(url)
        self._name = f"postgresql://{given.get('host', '')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        self._writer = f"remit-{secrets.token_hex(8)}"
        settings: dict[str, Any] = _SOCKET | given
        settings |= {"application_name": self._writer, "client_encoding": "utf8", "autocommit": True}
        try:
            with psycopg.connect(**settings) as connection:
                self._prepare(connection)
        except psycopg.Error as error:
            raise self._failure("open", error) from error
        self._pool = ConnectionPool(
            kwargs=settings,
            configure=_configure,
            min_size=1,
            max_size=_CONNECTIONS,
            max_lifetime=float("inf"),  # a writer with no connection counts as dead
            timeout=1,  # both short, because `_attempt` keeps trying, and the pool's own pauses grow long
            reconnect_timeout=1,
            num_workers=1,
            open=True,
        )
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "remit-postgres")
        self._release = weakref.finalize(self, self._pool.close)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await self._submit("read", lambda connection: work(_Portable(connection)))

    async def write(
        self,
        work: Callable[[Connection], T],
        *,
        sync: bool = False,
        repeatable: bool = False,
        thread: int | None = None,
    ) -> T:
        def transact(connection: psycopg.Connection) -> T:
            connection.execute("BEGIN")
            result = work(_Portable(connection))
            try:
                connection.commit()
            except psycopg.Error as error:
                if connection.broken and not repeatable:
                    raise StoreError(
                        f"Lost the store {self._name} while saving: check whether it was saved."
                    ) from error
                raise
            return result

        return await self._submit("write", transact)

    def writer(self) -> str:
        return self._writer

    def is_alive(self, connection: Connection, writer: str) -> bool:
        select = "SELECT 1 FROM pg_stat_activity WHERE application_name = ?"
        return connection.execute(select, (writer,)).fetchone() is not None

    async def scrub(self) -> None:
        """Postgres has no way to overwrite deleted rows. Autovacuum reuses their space."""

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._release)

    def _prepare(self, connection: psycopg.Connection) -> None:
        def version() -> int:
            tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'remit'").fetchall()
            where = f"The schema remit of {self._name}"
            return schema.version_of(_Portable(connection), [name for (name,) in tables], where)

        _configure(connection)
        if version() == len(schema.MIGRATIONS):
            return
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", (_MIGRATION_LOCK,))
            # Not IF NOT EXISTS, which needs the right to create schemas even when an administrator has made this one.
            if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'remit'").fetchone():
                connection.execute("CREATE SCHEMA remit")
            schema.migrate(_Portable(connection), version(), _TYPES)

    async def _submit(self, action: str, work: Callable[[psycopg.Connection], T]) -> T:
        if not self._release.alive:
            raise StoreError(f"The store {self._name} is closed.")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        try:
            return await asyncio.wrap_future(self._threads.submit(self._attempt, work, deadline))
        except PoolTimeout as error:
            raise StoreError(f"Cannot {action} the store {self._name}: no answer for {_PATIENCE_SECONDS} s.") from error
        except psycopg.Error as error:
            raise self._failure(action, error) from error

    def _attempt(self, work: Callable[[psycopg.Connection], T], deadline: float) -> T:
        while True:
            connection = None
            try:
                with self._pool.connection() as connection:
                    return work(connection)
            except psycopg.Error as error:
                passing = connection is None or connection.closed or isinstance(error, psycopg.errors.DeadlockDetected)
                if not passing or self._pool.closed or time.monotonic() > deadline:
                    raise

    def _failure(self, action: str, error: psycopg.Error) -> StoreError:
        cause = str(error).partition("\n")[0].rstrip(".")  # later lines may quote a row
        return StoreError(f"Cannot {action} the store {self._name}: {cause}.")


class _Portable:
    """Runs the SQL that SQLite runs."""

    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Rows:
        # Postgres text cannot hold NUL. Events keep theirs, escaped in JSON; this touches only previews and searches.
        values = [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in parameters]
        return self._connection.execute(_with_placeholders(sql), values)

    def executemany(self, sql: str, parameters: Iterable[Sequence[Any]], /) -> None:
        # Not psycopg's pipeline: a process that froze in one would never count as idle, and would keep its locks.
        for values in parameters:
            self.execute(sql, values)


def _settings_in(url: str) -> dict[str, Any]:
    """libpq's messages would quote the password, and it takes what follows a bare @ or / in one for the address."""
    if not re.match(r"\w+://[^@/]*[@/][^@?]*@", url):
        with suppress(psycopg.Error):
            return conninfo_to_dict(url)
    raise StoreError(
        "The store's URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with %40, %2F and %25 for any @, / and % in the password."
    )


@lru_cache(maxsize=256)
def _with_placeholders(sql: str) -> str:
    return re.sub(r"('[^']*')|\?", lambda found: found[1] or "%s", sql.replace("%", "%%"))


def _configure(connection: psycopg.Connection) -> None:
    connection.execute(_SESSION)
