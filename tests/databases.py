"""Real databases behind one call: load a data frame, and evaluate expressions on its rows."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest
from pandas.api.types import infer_dtype

TYPES = {
    "floating": "DOUBLE PRECISION",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "string": "TEXT",
    "date": "DATE",
    "datetime64": "TIMESTAMP",
    "timedelta64": "INTERVAL",
}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, X, keep_nan=False, types=None):
        """Missing values become NULL; with `keep_nan`, a float column keeps NaN instead."""
        names = ['"' + name.replace('"', '""') + '"' for name in X]
        types = {c: _type(X[c]) for c in X} | (types or {})
        columns = [f"{name} {types[c]}" for name, c in zip(names, X, strict=True)]
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TABLE t (id INTEGER, {', '.join(columns)})")
        cells = [[self._cell(value, X[c].dtype, keep_nan) for value in X[c]] for c in X]
        cells.insert(0, range(len(X)))
        if self.dialect == "duckdb":
            # As whole columns of text: its client binds NaN as NULL, and single rows slowly.
            text = [[None if value is None else str(value) for value in c] for c in cells]
            unnested = ", ".join(["unnest(?)"] * len(cells))
            self.connection.execute(f"INSERT INTO t SELECT {unnested}", text)
        else:
            marks = ", ".join(["?" if self.dialect == "sqlite" else "%s"] * len(cells))
            rows = list(zip(*cells, strict=True))
            self.connection.cursor().executemany(f"INSERT INTO t VALUES ({marks})", rows)

    def evaluate(self, model, *arguments, **names):
        query = f"SELECT {model.to_sql(self.dialect, *arguments, **names)} FROM t ORDER BY id"
        return [row[0] for row in self.connection.execute(query).fetchall()]

    def _cell(self, value, dtype, keep_nan):
        if pd.isna(value):
            return value if keep_nan and dtype.kind == "f" else None
        if isinstance(value, pd.Timedelta):
            return f"{value // pd.Timedelta(microseconds=1)} microseconds"
        if hasattr(value, "isoformat"):
            return value.isoformat()
        return value.item() if hasattr(value, "item") else value


def _type(column):
    if column.dtype == "float32":
        return "REAL"
    return "TIMESTAMPTZ" if getattr(column.dtype, "tz", None) else TYPES[infer_dtype(column)]


@contextmanager
def connect(dialect):
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as connection:
            yield Database(dialect, connection)
        return
    with (
        duckdb.connect(config={"threads": 1}) if dialect == "duckdb" else _postgres() as connection
    ):
        # Results must not depend on the session's zone.
        connection.execute("SET TimeZone = 'Asia/Kolkata'")
        yield Database(dialect, connection)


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
