"""What `build` does with the IR that clang gives it: validate it, link it, read its kernels."""
