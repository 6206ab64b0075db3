"""The shapes of a fit's programs. They follow from the table's padded size, and change no tree."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxtree._grow.criteria.statistics import Layout


class Tuning(NamedTuple):
    """The most work in one call. Cells and entries are fewer where they have many statistics."""

    # Entries to route or to look through.
    entries: int
    counted_cells: int
    sorted_cells: int
    # Statistics in a page of histograms.
    page: int
    # Bytes of histograms in one step of the level loop.
    step_bytes: int
    # Atomic additions to one address queue up, so they are spread over so many copies.
    histogram_copies: int
    tally_copies: int
    # The entries of a forest's batch, and how many times larger than usual its steps may be.
    batch_entries: int
    batch_steps: int


# Large enough that a launch costs little beside its work, and small enough that the padding of a
# level's last tile does too; balanced with `benchmarks.h100`.
GPU = Tuning(1 << 24, 1 << 25, 1 << 22, 1 << 23, 1 << 29, 4, 32, 1 << 24, 16)
# Temporaries stay near the size of the cache; timed on the benchmarks' case A12.
CPU = Tuning(1 << 17, 1 << 20, 1 << 17, 1 << 20, 1 << 29, 1, 1, 1 << 20, 1)

# Entries are numbered in int32, and padded to whole warps.
MAX_ENTRIES = 2**31 - 2**10
# Small tables are padded to this many rows, or cells if that is less, to share their programs.
MIN_ROWS = 1 << 12
MIN_CELLS = 1 << 20
# Up to this many cells, rows are padded to a power of two. Beyond, by at most an eighth.
CHEAP_CELLS = 1 << 24
# As many bins as a byte can name, or fewer where a table has few rows for each statistic.
MAX_BINS = 256
FEW_BINS = 64
FEW_ROWS_PER_STATISTIC = 1 << 14
# A table with fewer rows would not repay its bins and their programs.
MIN_BINNED_ROWS = 2000
# Wider than this, one node's histograms are not worth their memory, and every node is sorted.
MAX_HISTOGRAM_BYTES = 1 << 27
# Up to this many rows for each bin, sorting a node costs less than scoring its bins.
SMALL_ROWS_PER_BIN = 1
# Few nodes reach the same depth. Even a tree with a leaf for each row has about so many rows for
# each node that its widest level splits.
ROWS_PER_NODE_OF_A_LEVEL = 8
# A tuning's sizes hold for up to this many statistics.
USUAL_WIDTH = 4
# The most columns of a node that are sorted side by side.
MAX_LANES = 32
# Tables with an item per run are sent with every call, so they are kept to about 1 MiB.
MAX_RUNS = 1 << 13
# C4.5 starts with room for this many times its entries, which serves a few gaps at any depth.
BLENDING_ROOM = 4
MIN_BLENDING_ENTRIES = 1 << 16

# The padded row counts that this process has used, with their tables' column counts.
_used: set[tuple[int, int]] = set()


class TileShape(NamedTuple):
    """A tile is `blocks` × `block` entries, of at most `runs` runs."""

    blocks: int
    block: int
    runs: int

    @property
    def size(self) -> int:
        return self.blocks * self.block


def power_of_two_up_to(count: int) -> int:
    return 1 << (max(count, 1).bit_length() - 1)


def power_of_two_from(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def padded_rows(n_rows: int, n_columns: int) -> int:
    rows = power_of_two_from(max(n_rows, min(MIN_ROWS, MIN_CELLS // n_columns)))
    if rows * n_columns <= CHEAP_CELLS:
        return rows
    step = max(power_of_two_up_to(n_rows) // 8, 1)
    return min(-(-n_rows // step) * step, max(MAX_ENTRIES, n_rows))


def shared_rows(n_rows: int, n_columns: int) -> int:
    """As `padded_rows`, or the size of an earlier table of up to a third more rows.

    Any fixed rule has steps, and a table just below one would compile everything again.
    """
    most = padded_rows(n_rows + n_rows // 3, n_columns)
    fitting = [rows for rows, columns in list(_used) if columns == n_columns and n_rows <= rows]
    return min((rows for rows in fitting if rows <= most), default=padded_rows(n_rows, n_columns))


def note_rows(rows: int, n_columns: int) -> None:
    """For `shared_rows`: a table has been padded to so many."""
    _used.add((rows, n_columns))


def tuning_for(platform: str) -> Tuning:
    return CPU if platform == "cpu" else GPU


def with_row_count(layout: Layout) -> Layout:
    """Histograms always tell a bin's rows, so that the host can plan their sorting."""
    if layout.counted or not layout.weighted:
        return layout
    return layout._replace(counted=True, width=layout.width + 1)


@dataclass(frozen=True)
class Capacities:
    """They are the same for all the shards of a growth."""

    tuning: Tuning
    layout: Layout
    # The padded entries of the roots.
    entries: int
    # The most numeric columns that a node searches in a shard, and their bins; 0 for none.
    columns: int
    n_bins: int
    # A batch of a forest takes steps so many times as large, so that a level stays one step.
    step_factor: int = 1

    @property
    def small(self) -> int:
        """Nodes of up to this many entries are sorted whole."""
        return SMALL_ROWS_PER_BIN * self.n_bins if self.n_bins else MAX_ENTRIES

    @property
    def node_bytes(self) -> int:
        """Of one node's histograms."""
        statistics = self.columns * self.n_bins * with_row_count(self.layout).width
        return statistics * self.layout.dtype().itemsize

    @property
    def large_nodes(self) -> int:
        """In one step."""
        return max(self.step_factor * self.tuning.step_bytes // max(self.node_bytes, 1), 2)

    @property
    def slots(self) -> int:
        """The nodes in a page of histograms."""
        fitting = self.tuning.page * self.layout.dtype().itemsize // self.node_bytes
        return max(power_of_two_up_to(min(fitting, self.entries // self.small)), 2)

    @property
    def long_runs(self) -> TileShape:
        """For the passes over a level of large nodes."""
        if self.entries <= MIN_ROWS:
            return self.short_runs
        # A sixteenth more, for the runs' last blocks.
        size = min(self._fewer(self.tuning.entries), self.entries + self.entries // 16)
        return self._tile(size, 128 if size >= 1 << 22 else 32, min(size // 128, MAX_RUNS))

    @property
    def short_runs(self) -> TileShape:
        """For the passes over a level of many small nodes."""
        size = min(self._fewer(self.tuning.sorted_cells // 4), 2 * self.entries)
        return self._tile(size, 8, size // 16)

    @property
    def counting(self) -> TileShape:
        entries = self.tuning.counted_cells // self.columns // self.layout.n_outputs
        return self._tile(min(entries, self.entries), 32, self.slots)

    def sorting(self, lanes: int) -> TileShape:
        """For so many columns of small nodes at once. It holds any node that `small` allows."""
        size = min(self._fewer(self.tuning.sorted_cells) // lanes, 2 * self.entries)
        return self._tile(max(size, MAX_BINS * SMALL_ROWS_PER_BIN), 8, size // 16)

    def sorting_one(self, longest: int = 0) -> TileShape:
        """For runs of one column each. A longer run than usual gets the next of a few sizes."""
        size = min(self._fewer(self.tuning.sorted_cells), self.entries)
        runs = min(size // 64, MAX_RUNS)
        while size < longest:
            size = self.entries if size < self.entries < 4 * size else 4 * size
        return self._tile(size, 32, runs)

    def _fewer(self, cells: int) -> int:
        return cells // power_of_two_up_to(self.layout.width // USUAL_WIDTH)

    def _tile(self, size: int, block: int, runs: int) -> TileShape:
        # Whole warps, and a count of blocks that can be halved for taking them in chunks.
        blocks = -(-max(size, 1) // block)
        step = max(power_of_two_up_to(blocks) // 64, 32 // block, 1)
        return TileShape(-(-blocks // step) * step, block, max(runs, 2))


def bin_count(n_rows: int, rows: int, columns: int, layout: Layout) -> int:
    """For a table of `n_rows` that is padded to `rows`; 0 if it is better left without bins."""
    n_bins = FEW_BINS if rows < FEW_ROWS_PER_STATISTIC * layout.width else MAX_BINS
    node_bytes = Capacities(CPU, layout, rows, columns, n_bins).node_bytes
    return n_bins if n_rows >= MIN_BINNED_ROWS and 0 < node_bytes <= MAX_HISTOGRAM_BYTES else 0


def lanes_for(columns: int) -> int:
    """How many columns to sort side by side, so that the last group is nearly full too."""
    groups = -(-columns // MAX_LANES)
    return -(-columns // groups)
