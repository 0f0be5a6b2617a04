"""The click group, which imports a command's module only when that command is used."""

import click

from clscope.cli import COMMANDS
from clscope.spelling import closest

INTERRUPTED_STATUS = 130


def _load(name: str) -> click.Command | None:
    command: click.Command | None = None
    match name:
        case "check":
            from clscope.cli.check import command
        case "new":
            from clscope.cli.new import command
        case "run":
            from clscope.cli.run import command
        case "analyze":
            from clscope.cli.analyze import command
        case "capture":
            from clscope.cli.capture import command
        case "debug":
            from clscope.cli.debug import command
        case "profile":
            from clscope.cli.profile import command
        case "report":
            from clscope.cli.report import command
        case "oclgrind":
            from clscope.cli.oclgrind import command
        case "oclgrind-kernel":
            from clscope.cli.oclgrind_kernel import command
        case "doctor":
            from clscope.cli.doctor import command
        case "cache":
            from clscope.cli.cache import command
        case "completion":
            from clscope.cli.completion import command
        case "compile":
            from clscope.cli.compile import command
        case "crash":
            from clscope.cli.crash import command
        case "compare":
            from clscope.cli.compare import command
        case "devices":
            from clscope.cli.devices import command
        case "where":
            from clscope.cli.where import command
        case "gmon":
            from clscope.cli.gmon import command
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if command := _load(cmd_name):
            command.short_help = COMMANDS[cmd_name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            close = closest(name, COMMANDS)
            advice = f"Did you mean {close!r}?" if close else "Try: clscope check -- PROGRAM"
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
