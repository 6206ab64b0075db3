"""Results as Markdown tables and as a plot."""

from benchmarks.cases import CASES, GROUPS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
OURS, PEER = "#0072B2", "#999999"


def markdown(rows):
    """A table for each group. Beside a peer's time stands how many times jaxtree's it is."""
    sections = []
    for title, cases in GROUPS.items():
        if chosen := [row for case in cases for row in rows if row["case"] == case]:
            sections.append(f"### {title}\n\n{table(chosen)}")
    return "\n\n".join(sections)


def table(rows):
    names = list(dict.fromkeys(name for row in rows for name in row["figures"]))
    ours = {row["case"]: row["figures"] for row in rows if _is_ours(row)}
    lines = [["case", "learner", *names], ["---", "---", *["--:"] * len(names)]]
    for row in sorted(rows, key=lambda row: (_first(rows, row["case"]), not _is_ours(row))):
        base = {} if _is_ours(row) else ours.get(row["case"], {})
        cells = [_cell(name, row["figures"].get(name), base.get(name)) for name in names]
        lines.append([row["case"], row["learner"], *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _first(rows, case):
    return [row["case"] for row in rows].index(case)


def _is_ours(row):
    return row["learner"].startswith("jaxtree")


def _cell(name, value, ours):
    if value is None or isinstance(value, str):
        return value or ""
    text = f"{value:.4f}" if name in ("accuracy", "R²") else _number(value)
    return f"{text} ({_number(value / ours)}×)" if ours and name.endswith("(s)") else text


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def plot(rows, path):
    """Warm fit time on each workload, as bars on a linear scale."""
    from matplotlib.figure import Figure

    timed = [row for row in rows if "fit (s)" in row["figures"]]
    names = [name for name in GROUPS["workloads"] if any(row["case"] == name for row in timed)]
    figure = Figure(figsize=(10, 1.9 * -(-len(names) // 3) + 0.4), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(-(-len(names) // 3), 3, index + 1)
        times = {row["learner"]: row["figures"]["fit (s)"] for row in timed if row["case"] == name}
        learners = sorted(times, key=times.get, reverse=True)
        colours = [OURS if learner == "jaxtree" else PEER for learner in learners]
        bars = axes.barh(learners, [times[learner] for learner in learners], color=colours)
        axes.bar_label(bars, fmt=lambda seconds: f"{_number(seconds)} s", padding=3)
        case = CASES[name]
        depth = case.settings.get("max_depth", "unlimited")
        axes.set_title(f"{case.table}, depth {depth}", loc="left", fontsize=10)
        axes.set(xticks=[], xmargin=0.25)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Seconds to fit one tree")
    figure.savefig(path, dpi=130)
