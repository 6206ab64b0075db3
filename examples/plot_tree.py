"""Draw the README's picture: a small tree that tells three wine cultivars apart.

python examples/plot_tree.py docs/images/tree.png
"""

import argparse

from sklearn.datasets import load_wine

from jaxtree import DecisionTreeClassifier


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw a tree fitted to the wine table.")
    parser.add_argument("output", nargs="?", default="tree.png", help="a PNG, SVG or PDF file")
    output = parser.parse_args().output

    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.rename(columns={"od280/od315_of_diluted_wines": "OD280/OD315"})
    cultivar = y.map({0: "cultivar A", 1: "cultivar B", 2: "cultivar C"})
    model = DecisionTreeClassifier(max_depth=3, ccp_alpha=0.025).fit(X, cultivar)
    model.plot().figure.savefig(output, dpi=100)
    print(model.to_text())
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
