"""`clscope oclgrind-kernel`."""

from clscope.cli.oclgrind import Imitation

command = Imitation("oclgrind-kernel")
