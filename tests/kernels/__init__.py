"""Tests of what both back ends stand on."""
