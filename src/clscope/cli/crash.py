"""`clscope crash`."""

import sys
from typing import Any

import click

from clscope.cli import defaults, options, session_options


@click.command("crash", cls=session_options.TakesSession, context_settings=options.RUNS_A_PROGRAM)
@click.option(
    "--device",
    metavar="NAME",
    help="Offer the program only this runtime; see `clscope devices`. [default: all of them]",
)
@click.option(
    "--debug-info/--no-debug-info",
    default=True,
    help="Ask the runtime for line tables. Without them its code is exactly as in a plain run.",
)
@click.option(
    "--check/--no-check",
    "runs_again",
    default=True,
    help="After a crash, run the program again under `check`, to find the cause.",
)
@options.checking_options
@options.source_option
@session_options.picking()
@defaults.config_options
@options.program_argument
def command(
    program: tuple[str, ...], device: str | None, debug_info: bool, runs_again: bool, **values: Any
) -> None:
    """Run PROGRAM, or a session, on a real OpenCL runtime, and trace its crash to a line.

    The optimisation level is left as it is. After a crash the program runs again on clscope's
    device, and the verdict says whether the checks agree.

    The exit status is the program's own on the real runtime: 128+N after signal N.
    """
    from clscope.launcher.checking import Check
    from clscope.sessions.target import program_for
    from clscope.tools.crash.investigation import Investigation

    check = Check(options.settings_from(values), values["suppression_files"])
    picks = {"kernels": values["session_kernels"], "configurations": values["configurations"]}
    with program_for(program, check.settings, **picks) as target:
        investigation = Investigation(target, check, device, debug_info, runs_again)
        status = investigation.run(sys.stderr)
    sys.exit(status)
