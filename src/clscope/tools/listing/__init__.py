"""A kernel's code at each stage and for each target, with the source line of every instruction."""
