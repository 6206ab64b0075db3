"""A tree or a forest as a fitted scikit-learn estimator."""
