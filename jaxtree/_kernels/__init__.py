"""What growth and prediction share: the native core, devices and ordered keys."""
