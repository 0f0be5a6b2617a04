"""`python -m clscope`."""

from clscope.cli import main

main()
