"""Findings as plain data: their records and files, and how they are merged and suppressed."""
