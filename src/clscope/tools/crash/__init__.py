"""Runs a program on a real runtime, and traces its crash to a line."""
