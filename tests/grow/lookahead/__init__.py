"""Tests of `splitter="lookahead"`."""
