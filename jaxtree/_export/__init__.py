"""A fitted tree as rules, text, pictures, SQL and a scikit-learn model."""
