"""Reports each occurrence of a fault by itself, as Oclgrind does."""
