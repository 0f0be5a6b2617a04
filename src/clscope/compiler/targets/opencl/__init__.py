"""The target that prints a checked kernel as OpenCL C, for a vendor's compiler to build."""
