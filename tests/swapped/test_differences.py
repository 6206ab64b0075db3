"""No test of scikit-learn is excused for a reason that the manual does not give."""

from pathlib import Path

from tests.swapped.differences import EXPECTED, PRIVATE


def test_every_expected_failure_names_a_row_of_the_manual():
    page = (Path(__file__).resolve().parents[2] / "docs/scikit-learn.md").read_text("utf-8")
    causes = {expected.cause for expected in EXPECTED.values()} - {PRIVATE}
    assert {cause for cause in causes if f"\n| {cause}" not in page} == set()
