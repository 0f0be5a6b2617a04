"""Rewrites of the IR: one module for each check or lowering."""
