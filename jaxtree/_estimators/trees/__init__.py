"""The four estimators of one tree."""
