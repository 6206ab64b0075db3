"""Compiled loops and their cache, as new processes meet them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxtree._kernels.loops import loop

PACKAGE = Path(__file__).resolve().parents[2] / "jaxtree"
# Stands in for the package, whose own imports would take most of each process's time.
STUB = f"__path__ = [{str(PACKAGE)!r}]"
FORMULA = """
from jaxtree._kernels.loops import inner

@inner
def scaled(value):
    return {factor} * value
"""
PROGRAM = """
import sys
import numpy as np
from formula import scaled
from jaxtree._kernels.loops import announced_compiling, loop

@loop
def last(values):
    return scaled(values[len(values) - 1])

with announced_compiling():
    print(*(last(np.arange(3, dtype=kind)) for kind in sys.argv[1:]))
"""


@pytest.fixture
def install(tmp_path):
    (tmp_path / "jaxtree.py").write_text(STUB)
    (tmp_path / "formula.py").write_text(FORMULA.format(factor=10))
    (tmp_path / "program.py").write_text(PROGRAM)
    return tmp_path


def start(folder, *kinds):
    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    # No folder can be made under a file, even by root.
    environment["HOME"] = str(folder / "program.py" / "home")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-B", "program.py", *kinds]
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)


def finish(process):
    """What it printed, and whether it compiled."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.split(), "Compiling" in errors


def test_processes_fill_the_cache_at_once_and_an_edited_callee_outdates_it(install):
    processes = [start(install, kind) for kind in ("i8", "f8", "i8")]
    assert [finish(process)[0] for process in processes] == [["20"], ["20.0"], ["20"]]
    assert finish(start(install, "f8", "i8")) == (["20.0", "20"], False)

    (install / "formula.py").write_text(FORMULA.format(factor=100))
    assert finish(start(install, "i8")) == (["200"], True)


def test_loops_run_where_neither_the_install_nor_a_home_can_be_written_to(install):
    (install / "__pycache__").touch()
    assert finish(start(install, "i8")) == (["20"], True)


def test_the_tests_check_the_bounds_of_indices():
    @loop
    def past_the_end(values):
        return values[len(values)]

    with pytest.raises(IndexError):
        past_the_end(np.zeros(3))


def test_a_first_try_on_iris_does_not_import_numba():
    program = (
        "import sys, jaxtree; from sklearn.datasets import load_iris; "
        "X, y = load_iris(return_X_y=True); "
        "print(jaxtree.DecisionTreeClassifier().fit(X, y).score(X, y), 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=PACKAGE.parent, text=True)
    assert output.split() == ["1.0", "False"]
