"""Reads Oclgrind's `.sim` files."""
