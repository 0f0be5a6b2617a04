"""The session file: its model, and reading and writing it."""
