"""Runs other projects' test suites and applications, from their own packages, under `clscope check`."""
