"""`clscope check`."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from clscope.cli import options

if TYPE_CHECKING:
    from clscope.launch.checking import Check


@click.command("check", context_settings=options.RUNS_A_PROGRAM)
@options.checking_options
@options.selection_options
@options.device_options
@click.option(
    "--max-findings",
    metavar="N",
    type=click.IntRange(0),
    help="Keep this many errors, and as many warnings; 0 keeps all. [default: 100]",
)
@click.option(
    "--exit-on-first-error/--no-exit-on-first-error", help="Kill the program at its first error."
)
@click.option("--log-file", type=options.OUTPUT_FILE, help="Write reports here, not to stderr.")
@options.findings_output_options
@options.config_options
@options.program_argument
def command(program: tuple[str, ...], **values: Any) -> None:
    """Run PROGRAM on clscope's OpenCL device, and report the faults of its kernels.

    In the name of an output file, %p stands for the program's process id and %r for its rank in
    a cluster job.

    The exit status is the program's own if that is not 0. Otherwise it is 2 if the program could
    not be checked, 1 if there are errors, and 0 if there are none.
    """
    from clscope.launch.checking import check_program
    from clscope.launch.program import Program

    results = check_program(Program(program), _check_from(values))
    sys.exit(results.exit_status(values["error_exitcode"]))


def _check_from(values: Mapping[str, Any]) -> "Check":
    from clscope.launch.checking import Check

    limit = values["max_findings"]
    return Check(
        settings=options.settings_from(values),
        suppression_files=values["suppression_files"],
        max_findings=Check.max_findings if limit is None else limit,
        exit_on_first_error=values["exit_on_first_error"],
        outputs=options.outputs_from(values),
    )


def check_from_options(words: Sequence[str]) -> "Check":
    """What these options, with the project's defaults, ask for."""
    values = command.make_context("check", [*words, "--", "PROGRAM"]).params
    if len(values["program"]) > 1:
        raise click.UsageError(f"{values['program'][0]!r} is not an option")
    return _check_from(values)
