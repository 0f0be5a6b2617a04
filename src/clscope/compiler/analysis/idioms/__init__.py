"""Recognises, by what the code does, the accesses whose races cannot change a result."""
