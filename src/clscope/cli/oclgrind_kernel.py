"""`clscope oclgrind-kernel`."""

from clscope.cli.oclgrind import Imitation

command = Imitation("oclgrind-kernel", help="Run a .sim file as oclgrind-kernel does.")
