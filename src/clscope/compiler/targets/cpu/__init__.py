"""Runs kernels on this machine's processor: as loops over work-items, or on fibers."""
