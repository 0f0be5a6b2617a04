"""Turns the runtime's events into findings: one module for each check."""
