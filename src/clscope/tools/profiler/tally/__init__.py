"""The profiler's forms of a kernel, which compute no results but record what the kernel does.

One form counts operations and accesses. The other traces the paths and addresses of warps.
"""
