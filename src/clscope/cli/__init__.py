"""The command line: a table of commands, each in a module that is imported when it is used."""

import importlib
import io
import os
import sys

import click

from clscope.errors import ClscopeError
from clscope.toolchain.tools import require_supported_platform

# A command is the attribute `command` of the module with its name, "-" written as "_".
# The summaries stand here so that `clscope --help` imports none of them.
COMMANDS = {
    "check": "Run a program and report the faults of its kernels.",
    "report": "Show saved results again, merged or against a baseline.",
    "doctor": "Say what works on this machine, and how to fix what does not.",
    "cache": "Show or clear the cache of compiled kernels.",
    "completion": "Print the script that completes commands in a shell.",
    "where": "Find the source line and the instructions at an address in a binary.",
    "gmon": "Show the profile of a program that was built with -pg.",
}

FAILURE_STATUS = 2
INTERRUPTED_STATUS = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        command.short_help = COMMANDS[cmd_name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            import difflib

            close = difflib.get_close_matches(name, COMMANDS, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "Try: clscope check -- PROGRAM"
            ctx.fail(f"No such command {name!r}. {advice}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which means findings.
            ctx.exit(INTERRUPTED_STATUS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="clscope", message="%(prog)s %(version)s")
def group() -> None:
    """Find which line of an OpenCL kernel is wrong, and which is slow."""


def _prepare_streams() -> None:
    # A standard stream that was closed would otherwise become the next socket that is opened.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    try:
        require_supported_platform()
        _prepare_streams()
        group(prog_name="clscope")
    except ClscopeError as error:
        from clscope.views.text import printable

        print(f"clscope: error: {printable(error.message)}", file=sys.stderr)
        if error.hint:
            print(f"    help: {printable(error.hint)}", file=sys.stderr)
        sys.exit(FAILURE_STATUS)
