"""From the words of either command to its exit status."""

import os
import sys
from collections.abc import Sequence

from clscope.oclgrind import flags
from clscope.oclgrind.errors import Refusal


def main(command: str, words: Sequence[str]) -> int:
    try:
        return _run(flags.parse(command, words, os.environ))
    except flags.Shown as shown:
        sys.stdout.write(shown.text)
        return shown.status
    except Refusal as refusal:
        from clscope.views.text import printable

        print(*map(printable, refusal.message.split("\n")), sep="\n", file=sys.stderr)
        return refusal.status


def _run(invocation: flags.Invocation) -> int:
    if invocation.is_on("INTERACTIVE"):
        from clscope.oclgrind import interactive

        return interactive.run(invocation)
    if invocation.command == flags.KERNEL:
        from clscope.oclgrind import simulation

        return simulation.run(invocation)
    from clscope.oclgrind import program

    return program.run(invocation)
