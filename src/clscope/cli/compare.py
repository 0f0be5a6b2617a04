"""`clscope compare`."""

import sys
from typing import Any

import click

from clscope.cli import defaults, options, session_options


@click.command("compare", cls=session_options.TakesSession, context_settings=options.RUNS_A_PROGRAM)
@click.option(
    "--device",
    "devices",
    metavar="NAME",
    multiple=True,
    required=True,
    help="One of `clscope devices`. Give it again for the second, which is else clscope's own.",
)
@click.option(
    "--tolerance",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="By how much real numbers may differ. [default: 1e-4 for float, 1e-11 for double]",
)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False),
    default="clscope-differences",
    show_default=True,
    help="Save the launches that differ through a fault here, as sessions.",
)
@options.selection_options
@options.checking_options
@options.device_options
@options.findings_output_options
@session_options.picking()
@defaults.config_options
@options.program_argument
def command(
    program: tuple[str, ...],
    devices: tuple[str, ...],
    tolerance: float | None,
    output: str,
    **values: Any,
) -> None:
    """Run each launch of PROGRAM on two devices, and report where their results differ, and why.

    The program runs under the checks on clscope's device, which answers as the first --device does.
    Each launch is then repeated from the same inputs. A session may stand in place of PROGRAM.

    The exit status is as for `check`. A difference is an error if a fault or a runtime explains it,
    and a warning if both results may be right.
    """
    from clscope.launcher.checking import Check
    from clscope.sessions.target import program_for
    from clscope.tools.compare.running import compare

    settings, outputs = options.settings_from(values), options.outputs_from(values)
    check = Check(settings, values["suppression_files"], outputs=outputs)
    picks = {"kernels": values["session_kernels"], "configurations": values["configurations"]}
    with program_for(program, settings, **picks) as target:
        results = compare(target, check, devices, tolerance, output)
    sys.exit(results.exit_status(values["error_exitcode"]))
