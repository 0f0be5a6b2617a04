"""Runs clang and lld, and caches what they make."""
