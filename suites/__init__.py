"""Runs other projects' test suites, from their own packages, under `clscope check`."""
