"""Read-only connections from a URL. A password never reaches a message."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, Literal
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from rulegen.errors import RulegenError

_SCHEMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    **{name: name for name in ("sqlite", "duckdb", "postgres", "mysql")},
}
_EXTENSIONS = {".sqlite": "sqlite", ".sqlite3": "sqlite", ".db": "sqlite", ".duckdb": "duckdb"}
_DRIVERS = {"sqlite": "sqlite3", "duckdb": "duckdb", "postgres": "psycopg", "mysql": "pymysql"}
_MYSQL_OPTIONS = ("password", "unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_CONNECT_SECONDS = 15

_LOCATION = r"(?:\[[^]@]*\]|[^:@/?]*)(?::\d+)?(?:,[^@/?]*)?(?:/[^@?]*)?(?:\?\w+=.*)?"
_ADDRESS = re.compile(rf"(?:(?P<user>[^:/]*?)(?::(?P<password>.*?))?@)??(?P<location>{_LOCATION})", re.S)
"""People paste passwords with an unescaped @, / or #, so the password is all that precedes a well-formed host."""

ColumnKind = Literal["integer", "double", "decimal", "boolean", "date", "timestamp", "zoned", "time", "text", "other"]
"""What a column's type guarantees of its cells. `decimal` is any other number, `zoned` a timestamp with a time zone."""

_KINDS: dict[ColumnKind, str] = {
    "integer": r"u?(tiny|small|medium|big|huge)?int(eger|[248])?( unsigned)?",
    "double": "double|float8",
    "decimal": "decimal|numeric|float4?",
    "boolean": "bool(ean)?",
    "date": "date",
    "timestamp": r"timestamp(_\w+)?|datetime",
    "zoned": "timestamptz|timestamp with time zone",
    "time": r"time(tz|_ns| with time zone)?|interval",
    "text": "(tiny|medium|long)?text|varchar|string",
}


class MissingDriver(RulegenError):
    """The package that connects to a database is not installed."""


@dataclass(frozen=True)
class Database:
    dialect: str
    """One of sqlite, duckdb, postgres and mysql."""
    connection: Any = field(repr=False)
    """The driver's connection object."""
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def batches(self, sql: str, size: int = 10_000) -> Iterator[list[Sequence[Any]]]:
        """Yields the rows of a query a batch at a time, never holding them all in memory."""
        with self.errors():
            rows = self._rows(sql, size)
            while batch := list(islice(rows, size)):
                yield batch

    def columns(self, sql: str) -> list[str]:
        """The names of a query's columns. Give it `LIMIT 0`, since the query is run."""
        with self.errors():
            cursor = self._cursor()
            cursor.execute(sql)
            return [column[0] for column in cursor.description]

    def column_types(self, table: str) -> dict[str, str]:
        """Maps each column of a table, whose name is already quoted, to its type as the engine names it."""
        query = f"SELECT * FROM {table} LIMIT 0"
        with self.errors():
            cursor = self._cursor()
            if self.dialect == "postgres":
                columns = cursor.execute(query).description
                names = dict(cursor.execute("SELECT oid, typname::text FROM pg_catalog.pg_type").fetchall())
                return {column.name: names[column.type_code] for column in columns}
            if self.dialect == "sqlite":
                return self._enforced_types(table, self.columns(query))
            cursor.execute(f"DESCRIBE {table if self.dialect == 'mysql' else query}")
            return {name: kind for name, kind, *_ in cursor.fetchall()}

    def column_kinds(self, table: str) -> dict[str, ColumnKind]:
        return {name: column_kind(self.dialect, kind) for name, kind in self.column_types(table).items()}

    def _enforced_types(self, table: str, names: list[str]) -> dict[str, str]:
        """SQLite converts every value of a TEXT column, but only a STRICT table keeps text out of a number column."""
        *schema, name = re.findall("`(?:[^`]|``)*`", table)
        pragma = "PRAGMA " + "".join(f"{part}." for part in schema)
        listed = self.connection.execute(f"{pragma}table_list({name})").fetchall()
        kept = {"TEXT": "text"} if all(row[2] == "table" for row in listed) else {}
        if listed and all(row[5] for row in listed):
            kept |= {"INT": "integer", "INTEGER": "integer", "REAL": "double"}
        declared = {row[1]: row[2].upper() for row in self.connection.execute(f"{pragma}table_xinfo({name})")}
        return {column: kept.get(declared.get(column, ""), "any") for column in names}

    def folded(self, name: str) -> str:
        """Folds a name's case as the database does: two quoted names are one column if they fold alike."""
        return name if self.dialect == "postgres" else name.lower()

    def errors(self) -> AbstractContextManager[None]:
        """A context in which the driver's errors become one line without the password."""
        return _reported(self.dialect, self.secrets, "The query failed")

    def _cursor(self) -> Any:
        # A DuckDB cursor is another connection, which would not see this one's views.
        return self.connection if self.dialect == "duckdb" else self.connection.cursor()

    def _rows(self, sql: str, size: int) -> Iterator[Sequence[Any]]:
        cursor = self._cursor()
        if self.dialect == "postgres":
            yield from cursor.stream(sql)
            return
        cursor.execute(sql)
        while rows := cursor.fetchmany(size):
            yield from rows


def column_kind(dialect: str, type_name: str) -> ColumnKind:
    """Classifies a type by the name that an engine gives it."""
    name = re.sub(r"\([0-9, ]*\)", "", type_name.lower())
    if name == "timestamp" and dialect in ("mysql", "spark"):
        return "zoned"
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name)), "other")


def driver(dialect: str) -> ModuleType:
    try:
        return import_module(_DRIVERS[dialect])
    except ImportError:
        raise MissingDriver(
            f"The package {_DRIVERS[dialect]} is not installed: pip install 'rulegen[{dialect}]'"
        ) from None


def dialect_of(url: str) -> str:
    """Returns the dialect of the engine that a URL, or the path of a database file, names."""
    scheme, found, _ = url.partition("://")
    dialect = _SCHEMES.get(scheme.lower().partition("+")[0]) if found else _EXTENSIONS.get(Path(url).suffix.lower())
    if dialect is None:
        raise RulegenError("--db takes a URL that starts with sqlite:///, duckdb:///, postgresql:// or mysql://.")
    return dialect


@contextmanager
def connect(url: str) -> Iterator[Database]:
    """Opens a read-only connection for the length of the block."""
    dialect = dialect_of(url)
    module, (_, found, rest) = driver(dialect), url.partition("://")
    embedded = dialect in ("sqlite", "duckdb")
    address, secrets = ("", ()) if embedded else _server_address(rest)
    with _reported(dialect, secrets, f"Cannot connect to {dialect}"):
        if embedded:
            connection = _open_file(dialect, module, rest.removeprefix("/") if found else url)
        else:
            connection = (_open_postgres if dialect == "postgres" else _open_mysql)(module, address)
    try:
        yield Database(dialect, connection, secrets)
    finally:
        with suppress(module.Error):  # It may be lost already, and that has been reported.
            connection.close()


def first_line(error: object, secrets: Sequence[str] = ()) -> str:
    """Shortens a driver's message to one line, with each of the secrets starred out."""
    message = str(error)
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    line = message.strip().partition("\n")[0].rstrip(".")
    return line if len(line) <= 300 else line[:297] + "..."


@contextmanager
def _reported(dialect: str, secrets: Sequence[str], what: str) -> Iterator[None]:
    try:
        yield
    except RulegenError:
        raise
    except (driver(dialect).Error, ValueError, OSError) as error:
        words = error.args[-1] if dialect == "mysql" and error.args else error
        raise RulegenError(f"{what}: {first_line(words, secrets)}.") from None


def _server_address(rest: str) -> tuple[str, tuple[str, ...]]:
    """Returns the part of a URL after `://`, escaped for the driver, and every spelling of its passwords."""
    parts = _ADDRESS.fullmatch(rest)
    if parts is None:
        raise RulegenError("--db must have the form engine://user:password@host:port/database.")
    user, password = (quote(unquote(parts[name] or ""), safe="") for name in ("user", "password"))
    given = [parts["password"], password, *re.findall(r"[?&]\w*password=([^&]*)", parts["location"], re.I)]
    secrets = {form for secret in given if secret for form in (secret, unquote(secret))}
    return f"{user}{':' * bool(password)}{password}{'@' * bool(user or password)}{parts['location']}", tuple(secrets)


def _open_file(dialect: str, module: ModuleType, path: str) -> Any:
    if path in ("", ":memory:"):
        return module.connect(":memory:")
    if not Path(path).is_file():
        raise RulegenError(f"There is no database file {path}. An absolute path takes four slashes: {dialect}:////.")
    if dialect == "duckdb":
        return module.connect(path, read_only=True)
    return module.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)


def _open_postgres(psycopg: ModuleType, address: str) -> Any:
    timeout = {} if "connect_timeout=" in address else {"connect_timeout": _CONNECT_SECONDS}
    connection = psycopg.connect(f"postgresql://{address}", client_encoding="utf8", **timeout)
    connection.read_only = True
    return connection


def _open_mysql(pymysql: ModuleType, address: str) -> Any:
    parts = urlsplit(f"mysql://{address}")
    options = {"password": unquote(parts.password or ""), **dict(parse_qsl(parts.query))}
    if not set(options) <= set(_MYSQL_OPTIONS):
        raise RulegenError(f"A mysql URL takes only these options: {', '.join(_MYSQL_OPTIONS)}.")
    return pymysql.connect(
        host=parts.hostname or "localhost",
        port=parts.port or 3306,
        user=unquote(parts.username or "") or None,
        database=unquote(parts.path[1:]) or None,
        charset="utf8mb4",
        connect_timeout=_CONNECT_SECONDS,
        init_command="SET SESSION TRANSACTION READ ONLY",
        cursorclass=pymysql.cursors.SSCursor,
        **options,
    )
