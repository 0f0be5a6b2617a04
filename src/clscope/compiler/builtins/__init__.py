"""OpenCL C source for the builtin functions, one module for each chapter."""
