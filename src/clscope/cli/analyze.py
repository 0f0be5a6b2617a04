"""`clscope analyze`."""

import sys
from pathlib import Path
from typing import Any

import click

from clscope.cli import defaults, options, session_options
from clscope.settings import KNOWN_CHECKS, Settings, parse_checks


@click.command("analyze")
@session_options.session_argument
@session_options.picking("--kernel")
@click.option(
    "--device",
    "device_names",
    metavar="NAME",
    multiple=True,
    help="A device of `clscope devices`, or clscope. May be repeated. [default: all real ones]",
)
@click.option(
    "--iterations",
    metavar="N",
    type=click.IntRange(1, 100_000),
    help="Time each trial this often, whatever the session says.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 1e9, min_open=True),
    default=60,
    help="Give up a trial if one iteration, or its check, takes this long. [default: 60]",
)
@click.option(
    "--checks",
    metavar="LIST",
    default="all",
    help=f"Some of {', '.join(KNOWN_CHECKS)}; or all, none, all,-races. [default: all]",
)
@options.suppressions_option
@click.option("--build-options", metavar="TEXT", help="Added to the session's build options.")
@session_options.output_option("Write the JSON, CSV and HTML here. [default: SESSION-analysis]")
@session_options.force_option
@click.option("--view", is_flag=True, help="Open the report in a browser.")
@defaults.config_options
def command(session: str, output: str | None, force: bool, view: bool, **values: Any) -> None:
    """Check, validate and time each configuration of SESSION on real devices.

    The exit status is 1 if a trial is wrong, faulty or lost, 2 if nothing could be timed, and
    otherwise 0.
    """
    from dataclasses import replace

    from clscope.launcher.checking import Check
    from clscope.sessions import formats, workers
    from clscope.sessions.outputs import saving
    from clscope.tools.analyze import running

    loaded = formats.load(session)
    if count := values["iterations"]:
        changed = (replace(each, iterations=count) for each in loaded.configurations)
        loaded = replace(loaded, configurations=tuple(changed))
    check = Check(Settings(parse_checks(values["checks"])), values["suppression_files"])
    folder = Path(output or f"{Path(session).with_suffix('')}-analysis")
    saving.require_new((folder / name for name in running.FILES), force)
    request = running.AnalysisRequest(
        loaded,
        values["session_kernels"],
        values["configurations"],
        values["build_options"] or "",
        workers.chosen_devices(values["device_names"]),
        check,
        values["timeout"],
    )
    sys.exit(running.run(request, folder, view=view))
