"""`clscope crash`."""

import sys
from typing import Any

import click
from click.core import ParameterSource

from clscope.cli import defaults, options, session_options
from clscope.files import require_safe_outputs
from clscope.settings import KNOWN_CHECKS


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
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Run it on the real runtime up to N times, until it fails. [default: 1]",
)
@click.option(
    "--html",
    type=options.OUTPUT_FILE,
    help="Save a page with the code that ran beside its source. It opens at the crash.",
)
@options.checking_options
@options.source_option
@session_options.picking()
@defaults.config_options
@options.program_argument
def command(
    program: tuple[str, ...],
    device: str | None,
    debug_info: bool,
    runs_again: bool,
    repeat: int,
    html: str | None,
    **values: Any,
) -> None:
    """Run PROGRAM, or a session, on a real OpenCL runtime, and trace its crash to a line.

    The optimisation level is left as it is. After a crash the program runs again on clscope's
    device, and the verdict says whether the checks agree. After a fault on the GPU that --device
    names, it is checked there instead. That run has every check on, the optional ones too, unless
    --checks is given here.

    The exit status is the program's own on the real runtime: 128+N after signal N.
    """
    from clscope.launcher.checking import Check
    from clscope.sessions.target import program_for
    from clscope.tools.crash.investigation import Investigation

    if click.get_current_context().get_parameter_source("checks") != ParameterSource.COMMANDLINE:
        values["checks"] = KNOWN_CHECKS
    html = "/dev/stdout" if html == "-" else html
    if html:
        require_safe_outputs({"html": html}, program)
    check = Check(options.settings_from(values), values["suppression_files"])
    picks = {"kernels": values["session_kernels"], "configurations": values["configurations"]}
    with program_for(program, check.settings, **picks) as target:
        investigation = Investigation(target, check, device, debug_info, runs_again, repeat, html)
        status = investigation.run(sys.stderr)
    sys.exit(status)
