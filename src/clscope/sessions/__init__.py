"""Kernels that run without a host program.

A file is read into a `model.Session`. `planning` checks that against the kernels' signatures and
makes a job of plain bytes and sizes, which the program in `host` runs on any OpenCL device.
"""
