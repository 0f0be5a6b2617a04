"""`-i`: clscope's debugger, stopping where Oclgrind's does."""

import os
from dataclasses import replace

from clscope.debugger.session import debug_program
from clscope.launch.checking import Check
from clscope.oclgrind.errors import Refusal
from clscope.oclgrind.flags import PROGRAM, Invocation
from clscope.oclgrind.program import program_of
from clscope.sessions.formats import is_session
from clscope.settings import Settings


def _debug(invocation: Invocation, settings: Settings) -> int:
    """The debugger has its own way to report, and to stop at what it reports."""
    usual = replace(
        settings, occurrences=0, failure_notice="", pause_at_findings=False, specialise="auto"
    )
    os.environ.update(invocation.environment)
    return debug_program(
        invocation.operands, Check(usual), gdb_arguments=["-ex", "run"], stop_at_launches=True
    )


def run(invocation: Invocation) -> int:
    settings = invocation.settings()
    if settings.ends_only or settings.instruction_counts:
        raise Refusal("clscope: error: --interactive cannot go with --quick or --inst-counts")
    if invocation.command == PROGRAM:
        program_of(invocation)
        return _debug(invocation, settings)

    from clscope.oclgrind import simulation

    path = invocation.operands[0]
    arguments = simulation.load(path, replace(settings, dump_prefix="")).arguments
    if not is_session(path):
        raise Refusal(f"clscope: error: for --interactive, the name of {path} must end with .sim")
    # The session takes its build options from the variable itself.
    _debug(invocation, replace(settings, build_options="", dump_prefix=""))
    has_dumps = invocation.dumps_memory or any("dump" in each.switches for each in arguments)
    return simulation.run(invocation) if has_dumps or settings.dump_prefix else 0
