"""The manual's code, the examples and the benchmark all run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import pytest

from tests.cli.running import run

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


def run_python(folder, *arguments):
    environment = os.environ | {
        "PYTHONPATH": str(ROOT),
        "MPLBACKEND": "agg",
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_code_of_each_page_runs_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback name the line of the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), namespace)
    plt.close("all")


def test_the_commands_of_the_command_line_page_run_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [f"{row},{row * 7 % 50},{'yes' if row * 7 % 50 > 20 else 'no'}" for row in range(60)]
    Path("loans.csv").write_text("\n".join(["loan_id,income,repaid", *rows]))
    commands = re.findall(r"^\$ jaxtree (.*)", (ROOT / "docs/command-line.md").read_text(), re.M)
    assert {run(capsys, *command.split()).status for command in commands} == {0}
    assert Path("predictions.csv").read_text().startswith("loan_id,prediction,probability_no,")


def test_every_link_between_pages_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (page.name, anchor)


@pytest.mark.slow
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.name)
def test_each_example_prints_or_writes_its_result(script, tmp_path):
    quick = ["--quick"] if "--quick" in script.read_text("utf-8") else []
    assert run_python(tmp_path, script, *quick) or any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_benchmark_measures_and_reports(tmp_path):
    choice = ["A8", "--quick", "--learners", "jaxtree", "scikit-learn"]
    run_python(tmp_path, "-m", "benchmarks", "run", *choice, "--output", "results.json")
    ours, theirs = json.loads((tmp_path / "results.json").read_text())["results"]
    assert ours["figures"]["accuracy"] == pytest.approx(theirs["figures"]["accuracy"], abs=0.02)
    report = run_python(tmp_path, "-m", "benchmarks", "report", "results.json", "--plot", "a.png")
    assert "| scikit-learn |" in report
    assert (tmp_path / "a.png").stat().st_size
