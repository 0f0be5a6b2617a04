"""`clscope run`."""

import sys
from pathlib import Path
from typing import Any

import click

from clscope.cli import defaults, options, session_options


@click.command("run")
@session_options.session_argument
@session_options.picking("--kernel")
@click.option(
    "--device",
    metavar="NAME",
    help="Run on this device of `clscope devices`, unchecked. [default: clscope's own]",
)
@session_options.output_option("Save the buffers that kernels may write here, as .npy files.")
@click.option(
    "--save",
    metavar="VARIABLE[.csv]",
    multiple=True,
    help="Save just this buffer, as .npy, .csv, .bin or .png. May be repeated.",
)
@session_options.force_option
@options.checking_options
@options.device_options
@defaults.config_options
def command(session: str, device: str | None, output: str | None, **values: Any) -> None:
    """Run SESSION once, and compare its outputs with the expected ones.

    The exit status is 1 if an output differs or a check finds an error, 2 if it could not be run,
    and otherwise 0.
    """
    from clscope.launcher.checking import Check
    from clscope.sessions import formats, single_run
    from clscope.sessions.outputs import saving
    from clscope.sessions.plan import planning

    check = Check(options.settings_from(values), values["suppression_files"])
    kernels, configurations = values["session_kernels"], values["configurations"]
    real = single_run.real_device(device)
    with planning.planned(
        formats.load(session, check.settings.build_options),
        kernels,
        configurations,
        settings=None if real else check.settings,
        options=check.settings.build_options if real else "",
    ) as plan:
        saves = output is not None or values["save"]
        paths = saving.destinations(plan, Path(output or ""), values["save"]) if saves else {}
        saving.require_new(paths.values(), values["force"])
        picking = [
            *(word for name in kernels for word in ("-k", name)),
            *(word for name in configurations for word in ("-c", name)),
        ]
        status = single_run.run(plan, check, real, paths, picking)
    sys.exit(status)
