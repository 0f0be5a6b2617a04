"""OpenCL C to checked native code."""
