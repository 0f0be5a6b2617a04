"""The socket between the device that gdb runs and its launcher.

The launcher sends one byte at a time: SERVE with a control socket, or EXIT and a status. The
device sends a line for each finding that gdb has shown, so that it is not printed again.
"""

SERVE = b"D"
EXIT = b"X"
