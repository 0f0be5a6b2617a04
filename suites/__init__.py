"""Runs other projects' tests and applications, from their own packages, under `clscope check`."""
