"""From a SPIR-V module to the IR that clang gives for OpenCL C."""
