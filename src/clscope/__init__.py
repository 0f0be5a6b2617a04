"""Check, debug, disassemble and profile OpenCL kernels."""
