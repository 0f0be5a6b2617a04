"""Measures launches: samples of the real run, and tallies from a second one."""
