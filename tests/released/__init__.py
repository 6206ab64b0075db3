"""What the first release (commit 85a21f5) gave, to hold every later one to it."""
