"""The largest input that is accepted. docs/limits.md states the same numbers."""

# Row numbers are int32, with room left to pad them to whole tiles.
MAX_ROWS = 2**31 - 2**24
# The default width of scikit-learn's hashing vectorisers, the widest tables in common use.
MAX_COLUMNS = 2**20
# Every node stores a figure per class, so memory runs out long before any integer does.
MAX_CLASSES = 2**15 - 1
# Category codes are held in float32, which counts exactly up to here.
MAX_CATEGORIES = 2**24
# Where sparse input has to be made dense: 8 GiB as float32, twice that as float64.
MAX_SPARSE_CELLS = 2**31


def check_limit(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise ValueError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {fix}")
