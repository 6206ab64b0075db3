"""Any parameters on any table give the exact tree, on both back ends, and it reads as it predicts.

    python -m tests.together.test_together --minutes 15 --first-seed 1000

tries further seeds for that long, each on both back ends, and prints those that fail.
"""

import argparse
import itertools
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from tests.support.forms import arrays_of
from tests.together.cases import draw_case
from tests.together.growth import check_growth
from tests.together.readings import check_readings, check_to_jax

SEEDS = range(60)
# JAX compiles for most cases anew, so it takes one in this many.
JAX_EVERY = 15


def check_seed(seed, folder, with_jax):
    case = draw_case(seed)
    # Advice about the table is no fault, but NumPy's complaints about arithmetic are.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        warnings.filterwarnings("error", category=RuntimeWarning, module="jaxtree")
        case.model.fit(case.X, case.y, case.weights, **case.validation)
        check_growth(case)
        check_readings(case, folder)
        if all(dtype.kind == "f" for dtype in case.X.dtypes):
            _check_twin(case, sparse.csr_array(case.X.to_numpy()))
        if with_jax:
            check_to_jax(case)
            if getattr(case.model, "criterion", None) != "absolute_error":
                _check_twin(case, case.X, backend="jax")


def _check_twin(case, X, **parameters):
    """Another way to the tree gives the one that brute force has passed, bit for bit."""
    twin = clone(case.model).set_params(**parameters)
    twin.fit(X, case.y, case.weights, **case.validation)
    for name, expected in arrays_of(case.model.tree_).items():
        np.testing.assert_array_equal(getattr(twin.tree_, name), expected, name)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_case_is_exact_and_reads_as_it_predicts(seed, tmp_path):
    print(draw_case(seed))
    check_seed(seed, tmp_path, with_jax=seed % JAX_EVERY == 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--first-seed", type=int, default=len(SEEDS))
    parser.add_argument("--jax-every", type=int, default=1, help="0 leaves JAX out")
    options = parser.parse_args()
    deadline, failed = time.monotonic() + 60 * options.minutes, []
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.count(options.first_seed):
            with_jax = options.jax_every and seed % options.jax_every == 0
            try:
                check_seed(seed, Path(folder), with_jax)
            except Exception:
                failed.append(seed)
                print(f"Seed {seed}: {draw_case(seed)}\n{traceback.format_exc()}", flush=True)
            if with_jax:
                # Thousands of compiled programs would use up the process's memory maps.
                jax.clear_caches()
            if time.monotonic() > deadline:
                break
    print(f"Seeds {options.first_seed} to {seed}: {len(failed)} failed {failed}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
