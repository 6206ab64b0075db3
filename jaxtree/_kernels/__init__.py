"""What growth and prediction share: compiled loops, threads, devices and ordered keys."""
