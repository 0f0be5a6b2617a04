"""Finds the files that a program's source string came from, so that reports can name them."""
