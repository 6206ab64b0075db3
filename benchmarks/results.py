"""The JSON file of a run, written again after every result."""

import json
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.learners import THREADS
from jaxtree._kernels.native import core

PACKAGES = ("jaxtree", "jax", "scikit-learn", "ydf", "lightgbm", "xgboost", "xgboost-cpu")
PACKAGES += ("scikit-learn-intelex", "snapml")


class Results:
    def __init__(self, path, quick, keep=False):
        self.path = path
        self.rows = json.loads(path.read_text())["results"] if keep and path.exists() else []
        self.header = {"machine": _machine(), "versions": _versions(), "quick": quick}

    def add(self, case, learner, figures):
        """A new result replaces an earlier one of the same case and learner."""
        self.rows = [row for row in self.rows if (row["case"], row["learner"]) != (case, learner)]
        self.rows.append({"case": case, "learner": learner, "figures": figures})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.header | {"results": self.rows}, indent=1) + "\n")


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"{name}, {THREADS} cores, {core().instruction_set()}"


def _versions():
    versions = {"Python": platform.python_version()}
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
