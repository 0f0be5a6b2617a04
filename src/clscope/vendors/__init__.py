"""The OpenCL runtimes that are installed on this machine, and their devices."""
