"""How each database spells names, values and a column's value, with nothing lost on the way."""

from jaxtree._export.sql.dialects.duckdb import DuckDB
from jaxtree._export.sql.dialects.mysql import MySQL
from jaxtree._export.sql.dialects.postgres import Postgres
from jaxtree._export.sql.dialects.spark import Spark
from jaxtree._export.sql.dialects.sqlite import SQLite
from jaxtree._export.sql.dialects.standard import Dialect, Operand

__all__ = ["DIALECTS", "Dialect", "Operand"]

DIALECTS = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": Postgres(),
    "mysql": MySQL(),
    "spark": Spark(),
}
