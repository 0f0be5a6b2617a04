"""OpenCL C source for the builtin functions, one module for each chapter.

There are thousands of overloads and a kernel uses a few, so source is written on demand, for just
the symbols that a program leaves undefined. `templates` describes the notation.
"""

from clscope.compiler.builtins.library import is_lanewise, provides, source_for

__all__ = ["is_lanewise", "provides", "source_for"]
