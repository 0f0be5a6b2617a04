"""From the words of either command to its exit status."""

import os
import sys
from collections.abc import Callable, Sequence

from clscope.sessions.sim.errors import Refusal
from clscope.tools.oclgrind import flags


def main(command: str, words: Sequence[str]) -> int:
    return status_of(lambda: _run(flags.parse(command, words, os.environ)))


def status_of(run: Callable[[], int]) -> int:
    """Prints what ends a command early."""
    try:
        return run()
    except flags.Shown as shown:
        sys.stdout.write(shown.text)
        return shown.status
    except Refusal as refusal:
        from clscope.views.text import printable

        print(*map(printable, refusal.message.split("\n")), sep="\n", file=sys.stderr)
        return refusal.status


def _run(invocation: flags.Invocation) -> int:
    if invocation.is_on("INTERACTIVE"):
        from clscope.tools.oclgrind.interactive import start

        return start.run(invocation)
    if invocation.command == flags.KERNEL:
        from clscope.tools.oclgrind import simulation

        return simulation.run(invocation, invocation.settings())
    from clscope.tools.oclgrind import program

    return program.run(invocation)
