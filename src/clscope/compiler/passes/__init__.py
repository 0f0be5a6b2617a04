"""Rewrites of the IR: one module for each lowering or simplification."""
