"""`clscope debug`, and `clscope-gdb`, which is the same for an editor that expects a gdb."""

import contextlib
import re
import sys
from typing import Any

import click

from clscope.cli import defaults, options, session_options

_SCRIPTED = {"ex": "-ex", "iex": "-iex", "script": "-x"}
_ORDER = "clscope.debug.order"


class _DebugCommand(session_options.TakesSession):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """gdb runs -ex and -x in the order given, which their values alone do not tell."""
        rest = super().parse_args(ctx, list(args))
        with contextlib.suppress(click.UsageError):
            ctx.meta[_ORDER] = [given.name for given in self.make_parser(ctx).parse_args(args)[2]]
        return rest


def _process(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, bool]:
    """The fields of a `ProcessChoice`."""
    if text is None:
        return 0, False
    if not (found := re.fullmatch(r"\s*(child:)?\+?0*([1-9]\d{0,17})\s*", text)):
        raise click.BadParameter(f"{text!r} should be like 2 or child:1; processes count from 1")
    return int(found[2]), bool(found[1])


def _gdb_arguments(values: dict[str, Any], order: list[str]) -> list[str]:
    given = {name: iter(values[name]) for name in _SCRIPTED}
    words = [w for name in order if name in given for w in (_SCRIPTED[name], next(given[name]))]
    words += [f"--{name}" for name in ("batch", "nx", "tui") if values[name]]
    for name in ("interpreter", "tty"):
        if values[name]:
            words.append(f"--{name}={values[name].removeprefix('=')}")
    return words


@click.command("debug", cls=_DebugCommand, context_settings=options.RUNS_A_PROGRAM)
@options.selection_options
@click.option("--stop-at-launches", is_flag=True, help="Stop at the first line of each launch.")
@click.option(
    "--each-call-stack", is_flag=True, help="Stop at a finding again for each caller and kernel."
)
@click.option(
    "--process",
    metavar="[child:]N",
    callback=_process,
    help="Debug only the Nth process that uses OpenCL; with child:, not counting PROGRAM's own. "
    "[default: each, one at a time]",
)
@options.checking_options
@options.device_options
@session_options.picking()
@click.option("--gdb", metavar="PATH", default="gdb", help="The gdb to run.")
@click.option("-ex", "--ex", metavar="COMMAND", multiple=True, help="Have gdb run this command.")
@click.option("-iex", "--iex", metavar="COMMAND", multiple=True, help="The same, but earlier.")
@click.option(
    "-x",
    "--command",
    "script",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    help="Have gdb run the commands in this file.",
)
@click.option("--batch", "-batch", is_flag=True, help="Have gdb exit after those commands.")
@click.option("--interpreter", "-i", metavar="NAME", help="gdb's interface, such as mi.")
@click.option("--tty", "-tty", metavar="DEVICE", help="The terminal for the program.")
@click.option("--tui", "-tui", is_flag=True, help="Use gdb's text windows.")
@click.option("--nx", "-nx", is_flag=True, help="Read no .gdbinit.")
@click.option("-q", "--quiet", is_flag=True, hidden=True, expose_value=False)
@defaults.config_options
@click.argument(
    "program", nargs=-1, type=click.Path(readable=False), metavar="[--] PROGRAM [ARGS]..."
)
@click.pass_context
def command(ctx: click.Context, /, program: tuple[str, ...], **values: Any) -> None:
    """Debug the kernels of PROGRAM, or of a session, in gdb, one work-item at a time.

    In gdb, `run` starts the program and `help cl` tells the rest. A finding of the checks stops at
    its line. With --launch or --kernel, the other launches run at full speed and never stop.

    The exit status is gdb's.
    """
    from clscope.launcher.checking import Check
    from clscope.sessions.formats import is_session
    from clscope.tools.debugger.gdb import debug_program
    from clscope.tools.debugger.plan import ProcessChoice

    if not program and not values["interpreter"]:
        raise click.UsageError("Missing argument 'PROGRAM'.")
    picks = [word for name in values["session_kernels"] for word in ("-k", name)]
    picks += [word for name in values["configurations"] for word in ("-c", name)]
    if picks and not (program and is_session(program[0])):
        raise click.UsageError("-k and -c pick from a session; --kernel picks among launches")
    status = debug_program(
        (*program, *picks),
        Check(options.settings_from(values), values["suppression_files"]),
        gdb_arguments=_gdb_arguments(values, ctx.meta[_ORDER]),
        gdb=values["gdb"],
        stop_at_launches=values["stop_at_launches"],
        each_call_stack=values["each_call_stack"],
        process=ProcessChoice(*values["process"]),
    )
    sys.exit(status)


def as_gdb() -> None:
    """An editor puts gdb's options straight after the debugger's path."""
    from clscope.cli import main

    sys.argv.insert(1, "debug")
    main()
