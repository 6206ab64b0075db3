"""Measure jaxtree beside its peers."""

import argparse
import json
import sys
import traceback
from pathlib import Path

from benchmarks import checkouts, devices, report
from benchmarks.cases import CASES, GROUPS, QUICK_ROWS, choose
from benchmarks.forests import FORESTS
from benchmarks.learners import LEARNERS
from benchmarks.meters import isolated
from benchmarks.results import Results
from benchmarks.stages import profile
from benchmarks.tables import CACHE


def run(arguments):
    """Measure the cases. A learner that fails is reported, and the others go on."""
    results, failed = Results(arguments.output, arguments.quick, arguments.update), []
    for name in choose(arguments.cases):
        case = CASES[name]
        for learner in [each for each in case.learners if each in arguments.learners]:
            try:
                # Making a table here keeps its temporaries out of the learner's process.
                case.load(arguments.quick)
                figures = isolated(case.measure, learner, arguments.quick)
            except Exception:
                traceback.print_exc()
                failed.append(f"{learner} on {name}")
                continue
            results.add(name, learner, figures)
            print(name, learner, json.dumps(figures, ensure_ascii=False), file=sys.stderr)
    print(report.markdown(results.rows))
    return f"Failed: {', '.join(failed)}" if failed else 0


def list_cases(arguments):
    """List the groups and their cases."""
    for title, cases in GROUPS.items():
        print(title)
        for name, case in cases.items():
            print(f"  {name:20}{case.n_rows:>10,} rows of {case.table}", case.settings or "")


def tables(arguments):
    """Make the tables of the cases ahead of a run."""
    for name in choose(arguments.cases):
        CASES[name].load(arguments.quick)


def stages(arguments):
    """Show the time of a fit by stage."""
    for name in choose(arguments.cases or ["A12"]):
        print(f"### {name}\n\n{profile(CASES[name], arguments.quick)}\n")


def against(arguments):
    """Time the cases here and in another checkout, in turns."""
    print(checkouts.compare(arguments.checkout, choose(arguments.cases)))


def show(arguments):
    """Turn a run's JSON into Markdown tables and a plot."""
    saved = json.loads(arguments.results.read_text())
    versions = ", ".join(f"{name} {version}" for name, version in saved["versions"].items())
    print(f"{saved['machine']}; {versions}.\n\n{report.markdown(saved['results'])}")
    if arguments.plot:
        report.plot(saved["results"], arguments.plot)


def compare_devices(arguments):
    """Fit with each back end on each kind of device, and check that the trees are identical."""
    sizes = [QUICK_ROWS] if arguments.quick else arguments.rows
    results, plot = Results(arguments.output, arguments.quick), arguments.output.with_suffix(".png")
    identical = devices.compare(results, sizes, plot)
    print(f"Wrote {arguments.output} and {plot}")
    return not identical


def make_parser():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(required=True)
    quick = argparse.ArgumentParser(add_help=False)
    quick.add_argument("--quick", action="store_true", help=f"at most {QUICK_ROWS:,} rows")
    cases = argparse.ArgumentParser(add_help=False, parents=[quick])
    cases.add_argument("cases", nargs="*", type=case_name, help="cases or groups, as in `list`")

    def add(name, action, *parents):
        command = commands.add_parser(name, help=action.__doc__, parents=parents)
        command.set_defaults(action=action)
        return command

    command, learners = add("run", run, cases), [*LEARNERS | FORESTS, "j48"]
    command.add_argument("--learners", nargs="+", choices=learners, default=learners)
    command.add_argument("--output", type=Path, default=CACHE / "results.json")
    command.add_argument("--update", action="store_true", help="keep the output's other results")
    add("list", list_cases)
    add("tables", tables, cases)
    add("profile", stages, cases)
    add("against", against, cases).add_argument("--checkout", type=Path, required=True)
    command = add("report", show)
    command.add_argument("results", type=Path, nargs="?", default=CACHE / "results.json")
    command.add_argument("--plot", type=Path)
    command = add("devices", compare_devices, quick)
    command.add_argument("--rows", type=int, nargs="+", default=devices.SIZES)
    command.add_argument("--output", type=Path, default=CACHE / "devices.json")
    return parser


def case_name(name):
    if name not in CASES | GROUPS:
        raise argparse.ArgumentTypeError(f"no case or group is called {name!r}; see `list`")
    return name


if __name__ == "__main__":
    arguments = make_parser().parse_args()
    sys.exit(arguments.action(arguments))
