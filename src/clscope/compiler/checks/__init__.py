"""Instrumentation: rewrites a prepared kernel so that it checks itself as it runs."""
