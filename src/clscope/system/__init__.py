"""What clscope needs of Linux and of the processor, apart from OpenCL."""
