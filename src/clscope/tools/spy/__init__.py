"""Watches a program on a vendor's runtime, for the tools that run it there."""
