"""Starts gdb with Oclgrind's prompt in place of its own."""

import os
from dataclasses import replace

from clscope.errors import ClscopeError
from clscope.launcher.checking import Check
from clscope.sessions.sim.errors import Refusal
from clscope.tools.debugger.gdb import FrontEnd, debug_program
from clscope.tools.oclgrind.flags import PROGRAM, Invocation
from clscope.tools.oclgrind.plugin import options_in
from clscope.tools.oclgrind.program import program_of

_PACKAGE = "clscope.tools.oclgrind.interactive"
_LEAST_STOPS = 1000
"""An error stops the kernel even if `--max-errors` hides its report."""


def run(invocation: Invocation) -> int:
    settings = invocation.settings()
    options = options_in(settings)
    if options.instruction_counts:
        raise Refusal("clscope: error: --interactive cannot go with --inst-counts")
    if invocation.command == PROGRAM:
        program_of(invocation)
        inferior = [f"{_PACKAGE}.inferior"]
    else:
        inferior = [f"{_PACKAGE}.inferior", "-g" if invocation.dumps_memory else "--sim"]
    options = replace(options, occurrences=max(options.occurrences, _LEAST_STOPS))
    os.environ.update(invocation.environment)
    try:
        return debug_program(
            invocation.operands,
            Check(replace(settings, plugin=options)),
            gdb_arguments=["-ex", "maintenance oclgrind", "-ex", "quit 1"],
            stop_at_launches=True,
            front=FrontEnd(f"{_PACKAGE}.prompt", tuple(inferior), takes_sessions=False),
        )
    except ClscopeError as error:
        reason = "; ".join(filter(None, (error.message, error.hint)))
        raise Refusal(f"clscope: error: --interactive: {reason}") from None
