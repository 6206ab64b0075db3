"""Real databases behind one call: load a data frame, and evaluate expressions on its rows."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pymysql
import pytest
from pandas.api.types import infer_dtype

# Spark takes minutes, so only `make spark` asks for it.
DIALECTS = ["sqlite", "duckdb", "postgres", "mysql", *["spark"] * ("TEST_SPARK" in os.environ)]
# Results must not depend on the session's zone. In this one the clocks change.
ZONE = "Europe/Berlin"
MICROSECOND = pd.Timedelta(microseconds=1)
TYPES = {
    "floating": "DOUBLE PRECISION",
    "float32": "REAL",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "string": "TEXT",
    "date": "DATE",
    "datetime64": "TIMESTAMP",
    "zoned": "TIMESTAMPTZ",
    "timedelta64": "INTERVAL",
}


class Database:
    types, quote, mark = TYPES, '"', "%s"

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def run(self, statement):
        cursor = self.connection.cursor()
        cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else []

    def load(self, X, keep_nan=False, types=None):
        """Missing values become NULL; with `keep_nan`, a float column keeps NaN instead."""
        types = {"id": "INTEGER"} | {c: self.types[_kind(X[c])] for c in X} | (types or {})
        names = [
            self.quote + name.replace(self.quote, self.quote * 2) + self.quote for name in types
        ]
        cells = [[self._cell(value, X[c].dtype, keep_nan) for value in X[c]] for c in X]
        self._create(dict(zip(names, types.values(), strict=True)), [range(len(X)), *cells])

    def select(self, *expressions):
        """The values of each expression, in the order of the rows."""
        rows = sorted(self.run(f"SELECT id, {', '.join(expressions)} FROM t"))
        return [list(column) for column in zip(*rows, strict=True)][1:]

    def evaluate(self, model, *arguments, **names):
        return self.select(model.to_sql(self.dialect, *arguments, **names))[0]

    def _create(self, types, columns):
        self.run("DROP TABLE IF EXISTS t")
        self.run(f"CREATE TABLE t ({', '.join(map(' '.join, types.items()))})")
        self._insert(columns)

    def _insert(self, columns):
        statement = f"INSERT INTO t VALUES ({', '.join([self.mark] * len(columns))})"
        self.connection.cursor().executemany(statement, list(zip(*columns, strict=True)))

    def _cell(self, value, dtype, keep_nan):
        if pd.isna(value):
            return value if keep_nan and dtype.kind == "f" else None
        if isinstance(value, pd.Timedelta):
            return f"{value // MICROSECOND} microseconds"
        if hasattr(value, "isoformat"):
            return value.isoformat()
        return value.item() if hasattr(value, "item") else value


class SQLite(Database):
    mark = "?"


class DuckDB(Database):
    def run(self, statement):
        # A cursor would be a new session.
        return self.connection.execute(statement).fetchall()

    def _insert(self, columns):
        # As whole columns of text: its client binds NaN as NULL, and single rows slowly.
        unnested = ", ".join(["unnest(?)"] * len(columns))
        self.connection.execute(f"INSERT INTO t SELECT {unnested}", list(map(_as_text, columns)))


class MySQL(Database):
    quote = "`"
    types = TYPES | {
        "float32": "FLOAT",
        "datetime64": "DATETIME(6)",
        "zoned": "TIMESTAMP(6) NULL",
        "timedelta64": "TIME(6)",
    }

    def _insert(self, columns):
        # Zero dates and all.
        self.run("SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES'")
        super()._insert(columns)
        self.run("SET time_zone = DEFAULT, sql_mode = DEFAULT")

    def _cell(self, value, dtype, keep_nan):
        if isinstance(value, pd.Timedelta):
            clock = (pd.Timestamp(0) + abs(value)).strftime("%M:%S.%f")
            return f"{'-' * (value.days < 0)}{abs(value) // pd.Timedelta(hours=1)}:{clock}"
        if getattr(value, "tz", None):
            value = value.tz_convert(None)
        return super()._cell(value, dtype, keep_nan=False)


class Spark(Database):
    quote = "`"
    types = TYPES | {
        "floating": "DOUBLE",
        "string": "STRING",
        "datetime64": "TIMESTAMP_NTZ",
        "zoned": "TIMESTAMP_LTZ",
        "timedelta64": "INTERVAL DAY TO SECOND",
    }

    def __init__(self, dialect, connection, folder):
        super().__init__(dialect, connection)
        self._folder = folder

    def run(self, statement):
        return [tuple(row) for row in self.connection.sql(statement).collect()]

    def _create(self, types, columns):
        # From a file, since a query of literal rows would bypass the generated code.
        file = Path(tempfile.mkdtemp(dir=self._folder), "t.parquet")
        text = {
            f"c{i}": pa.array(_as_text(column), pa.string()) for i, column in enumerate(columns)
        }
        pq.write_table(pa.table(text), file)
        casts = []
        for source, (name, declared) in zip(text, types.items(), strict=True):
            if declared.startswith("INTERVAL"):
                source = f"CAST(split_part({source}, ' ', 1) AS DECIMAL(20, 0)) * 0.000001"
            declared, collate, collation = declared.partition(" COLLATE ")
            casts.append(f"CAST({source} AS {declared}){collate}{collation} AS {name}")
        table = self.connection.read.schema(", ".join(f"{c} STRING" for c in text))
        table.parquet(str(file)).selectExpr(*casts).createOrReplaceTempView("t")


def _as_text(column):
    return [None if value is None else str(value) for value in column]


def _kind(column):
    if column.dtype == "float32":
        return "float32"
    return "zoned" if getattr(column.dtype, "tz", None) else infer_dtype(column)


@contextmanager
def connect(dialect):
    match dialect:
        case "sqlite":
            with closing(sqlite3.connect(":memory:")) as connection:
                yield SQLite(dialect, connection)
        case "duckdb":
            with duckdb.connect(config={"threads": 1}) as connection:
                connection.execute(f"SET TimeZone = '{ZONE}'")
                yield DuckDB(dialect, connection)
        case "postgres":
            with _postgres() as connection:
                connection.execute(f"SET TimeZone = '{ZONE}'")
                yield Database(dialect, connection)
        case "mysql":
            with _mysql() as connection:
                yield MySQL(dialect, connection)
        case "spark":
            with tempfile.TemporaryDirectory() as folder, _spark(folder) as session:
                yield Spark(dialect, session, folder)


@contextmanager
def _postgres():
    """A server of our own, reached only through a Unix socket in a temporary folder."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=""
    )
    if not found:
        pytest.skip("PostgreSQL is not installed")
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [found, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        control("init", "-o", "-U tester -A trust -E UTF8 --no-locale --no-sync")
        settings = f"-k {folder} -p 5432 -c listen_addresses= -c fsync=off"
        control("start", "-l", f"{folder}/log", "-o", settings)
        try:
            with psycopg.connect(
                host=folder, port=5432, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            control("stop", "-m", "immediate")


@contextmanager
def _mysql():
    """A server of our own, as for PostgreSQL: the first MySQL or MariaDB on the PATH."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    found = shutil.which("mysqld", path=path) or shutil.which("mariadbd", path=path)
    if not found:
        pytest.skip("neither MySQL nor MariaDB is installed")
    with tempfile.TemporaryDirectory() as folder:
        socket, log = Path(folder, "socket"), Path(folder, "log")
        command = [found, "--no-defaults", f"--datadir={folder}/data", f"--log-error={log}"]
        command += ["--user=root"] * (os.geteuid() == 0)
        Path(folder, "data").mkdir()
        if b"MariaDB" not in subprocess.check_output([found, "--version"]):
            subprocess.run([*command, "--initialize-insecure"], check=True)
            command += ["--mysqlx=OFF", "--skip-log-bin"]
        command += [f"--socket={socket}", "--skip-networking", "--skip-grant-tables"]
        # This engine does not wait for the disk.
        command += ["--default-storage-engine=MyISAM", "--character-set-server=utf8mb4"]
        with subprocess.Popen(command, env=os.environ | {"TZ": ZONE}) as server:
            try:
                while not socket.exists():
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=str(socket), user="root") as connection:
                    connection.query("CREATE DATABASE tests")
                    connection.select_db("tests")
                    yield connection
            finally:
                server.kill()


def _spark(folder):
    """A session of one thread, which listens on the loopback address alone."""
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": folder,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": ZONE,
        "spark.sql.warehouse.dir": folder,
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
