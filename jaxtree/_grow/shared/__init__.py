"""What the growers and the back ends share: the seam between them, and its records."""
