"""Findings and profiles as plain data."""
