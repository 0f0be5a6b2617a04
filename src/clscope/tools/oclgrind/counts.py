"""`--inst-counts`: the histogram of a launch's instructions."""

import contextlib
import locale
import sys

from clscope.results.messages import Message
from clscope.tools.oclgrind.diagnostics import write
from clscope.tools.profiler.messages import InstructionsCounted


def histogram(counted: InstructionsCounted) -> str:
    with contextlib.suppress(locale.Error):
        locale.setlocale(locale.LC_NUMERIC, "")
    rows = [f"Instructions executed for kernel '{counted.kernel}':"]
    for name, count in counted.counts.items():
        size = f" ({counted.bytes[name]:n} bytes)" if name in counted.bytes else ""
        rows.append(f"{count:16n} - {name}{size}")
    return "\n".join([*rows, "", ""])


def show(message: Message) -> None:
    if isinstance(message, InstructionsCounted):
        write(sys.stdout, histogram(message))
