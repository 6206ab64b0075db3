"""Refusing a forest that will not fit, since Linux kills a process before an allocation fails."""

import re
from contextlib import suppress
from math import inf, prod
from pathlib import Path
from typing import NamedTuple

from jaxtree._forest.packing import PackedTree

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")
# Of the core's copy of a node, which the first prediction makes.
NODE_BYTES = 24
# A forest of less is not worth asking the system about.
SMALL_FOREST = 1 << 24


class Controller(NamedTuple):
    """Where a version of Linux's control groups keeps its figures for memory."""

    folder: str
    limit: str
    usage: str
    # The key in memory.stat of the cached files, which the kernel can drop.
    cache: str


# By what /proc/self/cgroup lists as the controllers: nothing, in version 2.
CONTROLLERS = {
    "": Controller("", "memory.max", "memory.current", "inactive_file"),
    "memory": Controller(
        "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
    ),
}


def check_room(latest: list[PackedTree], n_grown: int, n_wanted: int) -> None:
    """Take the trees to come to be like the latest ones."""
    packed = sum(tree.nbytes for tree in latest) / len(latest)
    walked = sum(map(_bytes_to_predict, latest)) / len(latest)
    needed = packed * (n_wanted - n_grown) + walked * n_wanted
    if n_grown < n_wanted and needed > SMALL_FOREST and needed > (free := available_bytes()):
        raise MemoryError(
            f"By its first {n_grown} trees, a forest of {n_wanted:,} needs about "
            f"{needed / 1e9:,.2f} GB more to be held and to predict, and {free / 1e9:,.2f} GB are "
            "available. Make the trees smaller, with a larger min_samples_leaf or a smaller "
            "max_samples, or grow fewer."
        )


def _bytes_to_predict(tree: PackedTree) -> int:
    """Leaves of one class share their values."""
    has_classes, n_splits = tree.class_rows.size > 0, len(tree.threshold)
    n_own = min(int((tree.impurity > 0).sum()), n_splits + 1) if has_classes else n_splits + 1
    return NODE_BYTES * (n_splits + n_own) + 8 * prod(tree.raw_value.shape[1:]) * n_own


def available_bytes() -> float:
    """The least that the machine and this process's containers have left; infinite off Linux."""
    free = [inf]
    with suppress(OSError):
        memory = _figures(PROC / "meminfo")
        free.append(1024 * (memory.get("MemAvailable", inf) + memory.get("SwapFree", 0)))
        for line in (PROC / "self/cgroup").read_text().splitlines():
            _, names, path = line.split(":", 2)
            for name in CONTROLLERS.keys() & names.split(","):
                # A limit on any group above holds too. A container shows its own as the top.
                group = Path(path).relative_to("/")
                free += (_left_in(CONTROLLERS[name], each) for each in (group, *group.parents))
    return min(free)


def _left_in(controller: Controller, group: Path) -> float:
    folder = CGROUPS / controller.folder / group
    try:
        limit, usage = (int((folder / name).read_text()) for name in controller[1:3])
        return limit - usage + _figures(folder / "memory.stat").get(controller.cache, 0)
    # The group is not mounted here, or its limit is "max".
    except (OSError, ValueError):
        return inf


def _figures(path: Path) -> dict[str, float]:
    return {name: int(count) for name, count in re.findall(r"(\w+):? +(\d+)", path.read_text())}
