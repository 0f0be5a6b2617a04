"""From OpenCL C to unoptimised LLVM IR, with each kernel's signature."""
