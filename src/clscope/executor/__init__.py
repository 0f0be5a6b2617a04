"""The Python face of the native runtime: memory, launches and their findings."""
