"""The same cases in this checkout and in another, in turns, to find what a change has slowed."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

ROUNDS = 5
# Runs in either checkout, with that one's cases. It answers each case's name with its seconds.
SERVER = """
import json, sys
from benchmarks import meters, tasks
from benchmarks.cases import CASES
from benchmarks.learners import LEARNERS

meters.SLOW_SECONDS = 0.2
for line in sys.stdin:
    case, figures = CASES.get(line.strip()), {}
    if case and case.task is tasks.fit_and_predict:
        table = case.load(False)
        learner = LEARNERS[case.learners[0]](table.regression, case.settings)
        figures["fit (s)"] = meters.best(lambda: learner.fit(table.X, table.y, table.weights))
        figures["predict (s)"] = meters.best(lambda: learner.predict(table.X))
    elif case:
        figures = case.measure(case.learners[0], False)
    print(json.dumps({name: s for name, s in figures.items() if name.endswith("(s)")}), flush=True)
"""


def compare(other, names):
    """A Markdown table of medians, for the cases that both checkouts have."""
    lines = ["| case | figure | here | there | here ÷ there |", "| --- | --- | --: | --: | --: |"]
    # In this Python, an editable install would put this checkout's code in place of the other's.
    own, its = sys.executable, other.resolve() / ".venv/bin/python"
    if not its.exists():
        sys.exit(f"{other} has no environment of its own. Run `make demo` there first.")
    with _server(Path(__file__).parents[1], own) as here, _server(other, its) as there:
        for name in names:
            rounds = [(_ask(here, name), _ask(there, name)) for _ in range(ROUNDS)]
            for figure in sorted(rounds[0][0].keys() & rounds[0][1].keys()):
                ours, theirs = (median(each[side][figure] for each in rounds) for side in (0, 1))
                lines.append(
                    f"| {name} | {figure} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} |"
                )
                print(lines[-1], file=sys.stderr)
    return "\n".join(lines)


def _server(checkout, python):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([python, "-c", SERVER], cwd=checkout, text=True, **pipes)


def _ask(server, name):
    print(name, file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())
