"""The steps of `fit`, between reading the table and the fitted tree."""
