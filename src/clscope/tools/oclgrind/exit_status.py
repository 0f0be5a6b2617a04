"""Ends a command as Oclgrind does when it shows its help, or refuses to go on."""

import sys
from collections.abc import Callable

from clscope.sessions.sim.errors import Refusal
from clscope.tools.oclgrind import flags


def status_of(run: Callable[[], int]) -> int:
    """Calls `run`. If that ends early, with help or a refusal, prints it and gives its status."""
    try:
        return run()
    except flags.Shown as shown:
        sys.stdout.write(shown.text)
        return shown.status
    except Refusal as refusal:
        from clscope.views.text import printable

        print(*map(printable, refusal.message.split("\n")), sep="\n", file=sys.stderr)
        return refusal.status
