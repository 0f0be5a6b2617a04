"""Python's side of the fast path, which serves repeated calls in C: see native/fast_path/."""
