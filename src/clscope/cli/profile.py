"""`clscope profile`."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from clscope.cli import binary_options, defaults, options, session_options
from clscope.tools.profiler.options import Profiling

if TYPE_CHECKING:
    from clscope.profiles.views.outputs import ProfileViews

_DEFAULT_WARP = 32
_TRACED_EVENTS = 250_000


@click.command("profile", cls=session_options.TakesSession, context_settings=options.RUNS_A_PROGRAM)
@click.option(
    "--counts", is_flag=True, help="Count lines, accesses and operations exactly, in a second run."
)
@click.option(
    "--gpu-model", is_flag=True, help="Model a GPU's divergence, coalescing and bank conflicts."
)
@click.option(
    "--warp",
    "model_warp",  # Not `warp`, which would make the launches run in lock step.
    metavar="N",
    type=click.IntRange(2, 128),
    help=f"Work-items in a warp; implies --gpu-model. [default: {_DEFAULT_WARP}]",
)
@click.option(
    "--rate",
    metavar="HZ",
    type=click.IntRange(10, 20_000),
    default=round(1 / Profiling.period),
    show_default=True,
    help="Samples of each thread in a second.",
)
@options.selection_options
@session_options.picking()
@options.device_options
@binary_options.profile_options
@binary_options.trace_option
@defaults.config_options
@options.program_argument
def command(program: tuple[str, ...], **values: Any) -> None:
    """Run PROGRAM, or a kernel session, and show where its kernels spend their time.

    The kernels run optimised and without checks. The summary goes to standard error. In the name
    of an output file, %p stands for the program's process id and %r for its rank in a cluster job.

    The exit status is the program's own if that is not 0. Otherwise it is 2 if the program could
    not be profiled, 1 if a kernel crashed, and 0 if all went well.
    """
    from clscope.profiles import changes, file
    from clscope.profiles.views.outputs import show
    from clscope.sessions.target import program_for
    from clscope.tools.profiler.running import profile_program
    from clscope.views.terminal import Terminal

    views, settings = binary_options.profile_views_from(values), options.settings_from(values)
    baseline = file.load(values["baseline"]) if values["baseline"] else None
    if baseline:
        changes.require_unit(baseline, "seconds")
    paths = _expanded(views, os.getpid()).files
    binary_options.protect(program, paths)
    wanted = Profiling(
        period=1 / values["rate"],
        counts=values["counts"],
        warp=values["model_warp"] or (_DEFAULT_WARP if values["gpu_model"] else 0),
        events=_TRACED_EVENTS if views.trace else Profiling.events if views.files else 0,
    )
    picked = {"kernels": values["session_kernels"], "configurations": values["configurations"]}
    listings = bool(views.json or views.html or views.annotate)
    with program_for(program, settings, **picked) as target:
        run = profile_program(target, settings, wanted, listings=listings)
    if run.results.reached_device:
        show(run.profile, _expanded(views, run.process), baseline, Terminal(sys.stderr))
    sys.exit(run.results.exit_status())


def _expanded(views: "ProfileViews", process: int) -> "ProfileViews":
    from clscope.launcher import cluster

    given = {name: getattr(views, name) for name in ("json", "html", "dot", "trace")}
    paths: dict[str, Any] = {n: cluster.expand(path, process) for n, path in given.items() if path}
    return replace(views, **paths)
