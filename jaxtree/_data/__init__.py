"""From what users pass (arrays, tables, labels, weights) to checked matrices of numbers."""
