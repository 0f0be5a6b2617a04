"""Measures launches: samples from the real run, and counts from an instrumented replay."""
