"""Parses, edits and prints LLVM IR."""
