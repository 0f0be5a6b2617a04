"""Turns a session into work that the host program can run."""
