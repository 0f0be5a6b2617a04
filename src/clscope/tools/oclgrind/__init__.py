"""Oclgrind's command lines, `.sim` files and wording, over clscope's device."""
