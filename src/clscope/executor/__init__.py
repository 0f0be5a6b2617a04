"""Runs kernels on the native runtime: their memory, their launches and their findings."""
