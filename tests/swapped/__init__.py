"""scikit-learn's own tests of its trees, run on ours by `make scikit-learn`."""
