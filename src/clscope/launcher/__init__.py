"""Starts a program on our device and collects the results."""
