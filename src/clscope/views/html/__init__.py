"""The frame that all pages share, and the page of findings.

A page is one file, and works from file:// with no network. Each tool keeps its own.
"""
