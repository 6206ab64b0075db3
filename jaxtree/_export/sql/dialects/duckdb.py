"""DuckDB, which keeps to the shared spelling."""

from jaxtree._export.sql.dialects.standard import Dialect


class DuckDB(Dialect):
    title = "DuckDB"
