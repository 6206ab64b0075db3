"""Tests of sending rows down a fitted tree."""
