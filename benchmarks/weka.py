"""Weka's J48, from Debian's `weka` package."""

import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

JAR = "/usr/share/java/weka.jar"


def j48(table):
    """The build time that Weka itself reports, which leaves out reading the file."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder) / "train.arff", Path(folder) / "test.arff"
        _write_arff(train, table.X, table.y, table.y.max() + 1)
        _write_arff(test, table.X_test, table.y_test, table.y.max() + 1)
        java = ["java", "-Xmx12g", "-Xss64m", "-cp", JAR, "weka.classifiers.trees.J48"]
        report = subprocess.check_output([*java, "-t", train, "-T", test], text=True)

    def figure(pattern):
        # The held-out figures follow the training ones.
        return float(re.findall(pattern, report)[-1])

    return {
        "fit (s)": figure(r"Time taken to build model: (\S+)"),
        # Its count includes empty leaves.
        "leaves": int(figure(r"Number of Leaves\s*:\s*(\d+)")),
        "accuracy": figure(r"Correctly Classified Instances\s+\S+\s+(\S+)") / 100,
    }


def _write_arff(path, X, y, n_classes):
    frame = pd.DataFrame(X).assign(target=pd.Categorical(y, range(n_classes)))
    with path.open("w") as file:
        print("@relation table", file=file)
        for index, dtype in enumerate(frame.dtypes):
            values = ",".join(map(str, dtype.categories)) if dtype == "category" else None
            print(f"@attribute a{index}", f"{{{values}}}" if values else "numeric", file=file)
        print("@data", file=file)
        frame.to_csv(file, header=False, index=False, na_rep="?")
