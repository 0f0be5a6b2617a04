"""`clscope capture`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from clscope.cli import defaults, options, session_options
from clscope.errors import ClscopeError
from clscope.tools.capture.options import Capture


@click.command("capture", context_settings=options.RUNS_A_PROGRAM)
@session_options.output_option("Save each launch in a folder under this one.", required=True)
@session_options.force_option
@options.selection_options
@click.option("-k", "short_kernels", metavar="GLOB", multiple=True, help="Short for --kernel.")
@click.option(
    "--max-launches",
    metavar="N",
    type=click.IntRange(1),
    default=Capture.limit,
    help=f"Save at most this many for each process. [default: {Capture.limit}]",
)
@options.checking_options
@options.device_options
@defaults.config_options
@options.program_argument
def command(program: tuple[str, ...], output: str, force: bool, **values: Any) -> None:
    """Run PROGRAM on clscope's device, and save its launches as sessions.

    Each has the source, the inputs, and the outputs as expected values, and replays without the
    program. The exit status is the program's own, or 2 if a launch could not be saved.
    """
    from clscope.launcher.checking import Check
    from clscope.launcher.program import HostCommand
    from clscope.results.run import FAILURE_STATUS
    from clscope.sessions.outputs import saving
    from clscope.tools.capture import running

    settings = options.settings_from(values)
    kernels = (*settings.kernels, *values["short_kernels"])
    wanted = Capture(output, kernels, settings.launches, limit=values["max_launches"])
    saving.require_new(running.earlier_captures(Path(output)), force)
    # Every launch is checked: one that was not would hide which bytes it left uninitialized.
    check = Check(replace(settings, kernels=(), launches=()), values["suppression_files"])
    captured = running.capture(HostCommand(program), check, wanted, overwrite=force)
    captured.show()
    results = captured.results
    if not (captured.sessions or captured.failures or results.exit_status(0)):
        launched = f"the program made {results.launches}, of: {', '.join(results.kernels)}"
        raise ClscopeError("no launch was captured", launched if results.launches else None)
    sys.exit(results.exit_status(0) or (FAILURE_STATUS if captured.failures else 0))
