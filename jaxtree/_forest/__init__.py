"""The fitted forest: its trees in a compact form, and the rows that each was grown on."""
