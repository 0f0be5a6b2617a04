"""`clscope profile`."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from clscope.cli import binary_options, defaults, options, session_options
from clscope.tools.profiler.options import Profiling

if TYPE_CHECKING:
    from clscope.profiles.views.outputs import ProfileViews

_DEFAULT_WARP = 32
_TRACED_EVENTS = 250_000
_FOR_OUR_DEVICE = ("counts", "gpu_model", "model_warp", "threads", "imitate", "device_limits")


@click.command("profile", cls=session_options.TakesSession, context_settings=options.RUNS_A_PROGRAM)
@click.option(
    "--device",
    metavar="NAME",
    help="Time the program on this device, with its vendor's own code; see `clscope devices`.",
)
@click.option(
    "--samples/--no-samples",
    default=True,
    help="With --device on a CPU: sample lines. Without that, the builds are as in a plain run.",
)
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

    The kernels run optimised and without checks, on clscope's device or on the one that --device
    names. The summary goes to standard error. In the name
    of an output file, %p stands for the program's process id and %r for its rank in a cluster job.

    The exit status is the program's own if that is not 0. Otherwise it is 2 if the program could
    not be profiled, 1 if a kernel crashed, and 0 if all went well.
    """
    _refuse_what_does_not_apply(values)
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
        period=1 / values["rate"] if values["samples"] else 0,
        counts=values["counts"],
        warp=values["model_warp"] or (_DEFAULT_WARP if values["gpu_model"] else 0),
        events=_TRACED_EVENTS if views.trace else Profiling.events if views.files else 0,
    )
    picked = {"kernels": values["session_kernels"], "configurations": values["configurations"]}
    listings = bool(views.json or views.html or views.annotate)
    with program_for(program, settings, **picked) as target:
        if values["device"] is None:
            run = profile_program(target, settings, wanted, listings=listings)
            profile = run.profile if run.results.reached_device else None
            status, process = run.results.exit_status(), run.process
        else:
            from clscope.tools.profiler.vendor.running import profile_on_device
            from clscope.vendors.devices import find

            device = find(values["device"])
            profile, status, process = profile_on_device(
                target, device, settings, wanted, listings=listings
            )
    if profile:
        show(profile, _expanded(views, process), baseline, Terminal(sys.stderr))
    sys.exit(status)


def _refuse_what_does_not_apply(values: dict[str, Any]) -> None:
    """A project's defaults may set some of these for other commands, and are passed over."""
    context = click.get_current_context()
    typed = [
        each
        for each in context.command.params
        if context.get_parameter_source(each.name or "") == ParameterSource.COMMANDLINE
    ]
    for option in typed:
        if values["device"] is not None and option.name in _FOR_OUR_DEVICE:
            raise click.UsageError(
                f"{option.opts[0]} is for clscope's own device, not for --device"
            )
    if values["device"] is None and not values["samples"]:
        raise click.UsageError("--no-samples needs --device")


def _expanded(views: "ProfileViews", process: int) -> "ProfileViews":
    from clscope.launcher import cluster

    given = {name: getattr(views, name) for name in ("json", "html", "dot", "trace")}
    paths: dict[str, Any] = {n: cluster.expand(path, process) for n, path in given.items() if path}
    return replace(views, **paths)
