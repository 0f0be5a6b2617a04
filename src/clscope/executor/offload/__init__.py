"""The executor for `check --device`, which runs checked kernels on a vendor's device."""
