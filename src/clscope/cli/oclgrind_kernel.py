"""`clscope oclgrind-kernel`."""

from clscope.cli.oclgrind import OclgrindCommand

command = OclgrindCommand("oclgrind-kernel", help="Run a .sim file as oclgrind-kernel does.")
