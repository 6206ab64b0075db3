"""The test suite. It is a package so that its modules can share tables and checkers."""
