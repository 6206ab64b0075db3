"""What a new process waits for, with Numba's cache empty and filled."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Prints the seconds of the imports, and of importing jaxtree and running the work.
TIMED = """
import contextlib, io, json, time
start = time.perf_counter()
import jax, sklearn.tree
imported = time.perf_counter()
{setup}
ready = time.perf_counter()
with contextlib.redirect_stdout(io.StringIO()):
    exec({work!r})
print(json.dumps([imported - start, time.perf_counter() - ready]))
"""


def iris(name, table, settings):
    setup = "from sklearn.datasets import load_iris; X, y = load_iris(return_X_y=True)"
    return _start(setup, "import jaxtree; jaxtree.DecisionTreeClassifier().fit(X, y).predict(X)")


def readme(name, table, settings):
    """The example as it stands, with the loading of its table."""
    return _start("", re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1])


def demo(name, table, settings):
    setup = "from examples.flights import large_tree, load_flights; X, y = load_flights()"
    return _start(setup, "large_tree().fit(X, y)")


def _start(setup, work):
    command = [sys.executable, "-c", TIMED.format(setup=setup, work=work)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        runs = [subprocess.check_output(command, cwd=ROOT, env=environment) for _ in range(2)]
    (imports, empty), (imports_again, filled) = map(json.loads, runs)
    imports = min(imports, imports_again)
    return {
        "imports (s)": imports,
        "cache empty (s)": empty,
        "cache filled (s)": filled,
        "empty ÷ imports": empty / imports,
        "compiling ÷ imports": max(empty - filled, 0) / imports,
    }
