"""Tests of the engine, laid out as it is."""
