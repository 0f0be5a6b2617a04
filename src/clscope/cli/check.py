"""`clscope check`."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from clscope.cli import defaults, options, session_options

if TYPE_CHECKING:
    from clscope.launcher.checking import Check


@click.command("check", cls=session_options.TakesSession, context_settings=options.RUNS_A_PROGRAM)
@options.check_command_options
@defaults.config_options
@options.program_argument
def command(program: tuple[str, ...], **values: Any) -> None:
    """Run PROGRAM on clscope's OpenCL device, and report the faults of its kernels.

    A session file may stand in place of PROGRAM.

    In the name of an output file, %p stands for the program's process id and %r for its rank in
    a cluster job.

    The exit status is the program's own if that is not 0. Otherwise it is 2 if the program could
    not be checked or --require-launch was not met, 1 if there are errors, and 0 if there are none.
    """
    from clscope.launcher.checking import check_program
    from clscope.sessions.target import program_for

    check = _check_from(values)
    picks = {"kernels": values["session_kernels"], "configurations": values["configurations"]}
    with program_for(program, check.settings, **picks) as target:
        if values["save_repro"]:
            from clscope.tools.capture.running import save_repros

            results = save_repros(target, check, values["save_repro"])
        else:
            results = check_program(target, check)
    sys.exit(results.exit_status(values["error_exitcode"]))


def _check_from(values: Mapping[str, Any]) -> "Check":
    from clscope.launcher.checking import Check

    limit, settings = values["max_findings"], options.settings_from(values)
    if values["device"] is not None:
        from clscope.vendors.imitating import real_device

        settings = settings.on(real_device(values["device"]))
    return Check(
        settings=settings,
        suppression_files=values["suppression_files"],
        max_findings=Check.max_findings if limit is None else limit,
        exit_on_first_error=values["exit_on_first_error"],
        outputs=options.outputs_from(values),
        require_launch=values["require_launch"],
    )


def check_from_options(words: Sequence[str]) -> "Check":
    """What these options, with the project's defaults, ask for."""
    values = command.make_context("check", [*words, "--", "PROGRAM"]).params
    if len(values["program"]) > 1:
        raise click.UsageError(f"{values['program'][0]!r} is not an option")
    return _check_from(values)
