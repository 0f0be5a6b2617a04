"""From the words of either command to its exit status."""

import os
from collections.abc import Sequence

from clscope.tools.oclgrind import flags
from clscope.tools.oclgrind.exit_status import status_of


def main(command: str, words: Sequence[str]) -> int:
    return status_of(lambda: _run(flags.parse(command, words, os.environ)))


def _run(invocation: flags.Invocation) -> int:
    if invocation.is_on("INTERACTIVE"):
        from clscope.tools.oclgrind.interactive import start

        return start.run(invocation)
    if invocation.command == flags.KERNEL:
        from clscope.tools.oclgrind import simulation

        return simulation.run(invocation, invocation.settings())
    from clscope.tools.oclgrind import program

    return program.run(invocation)
