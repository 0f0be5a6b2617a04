"""Enqueued commands: their order, and running them."""
