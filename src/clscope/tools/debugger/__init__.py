"""Runs gdb on kernels.

`session` starts gdb, with `extension` loaded into gdb's own Python. What gdb runs is `inferior`:
it forks `host`, which starts the user's program, and then becomes that program's device.
"""
