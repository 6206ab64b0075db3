"""Tests of reading tables, targets and weights."""
