"""`clscope new`."""

import re
from pathlib import Path

import click

from clscope.cli import session_options


def _sizes(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...]:
    if text is None:
        return ()
    if not re.fullmatch(r"[1-9]\d{0,17}([,x][1-9]\d{0,17}){0,2}", text):
        raise click.BadParameter(f"{text!r} should be like 65536 or 256x256")
    return tuple(map(int, re.split("[,x]", text)))


@click.command("new")
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@click.option(
    "-k", "--kernel", "kernels", metavar="KERNEL", multiple=True, help="Only this kernel."
)
@click.option("-c", "--configuration", metavar="NAME", help="[default: the kernel's name]")
@click.option("--build-options", metavar="TEXT", default="", help="Those that the source needs.")
@click.option("--global", "global_size", metavar="N[xN]", callback=_sizes, help="The global size.")
@click.option("--local", "local_size", metavar="N[xN]", callback=_sizes, help="The local size.")
@session_options.output_option("Write the session here. [default: beside FILE]")
@session_options.force_option
def command(
    file: Path,
    kernels: tuple[str, ...],
    configuration: str | None,
    build_options: str,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...],
    output: str | None,
    force: bool,
) -> None:
    """Write a session that runs the kernels in FILE with no host program.

    FILE is OpenCL C, a .sim file to convert, or a .cbsession with a program.cl beside it.
    """
    from clscope.files import write_atomically
    from clscope.sessions import starter
    from clscope.sessions.outputs import saving
    from clscope.views.text import printable
    from clscope.views.wording import shell_command

    if global_size and local_size and len(global_size) != len(local_size):
        raise click.UsageError("--global and --local must have as many dimensions as each other")
    folder = None if output is None else Path(output)
    started = starter.start(
        file, folder, kernels, configuration, build_options, global_size, local_size
    )
    saving.require_new([started.path], force)
    saving.make_folder(started.path.parent)
    write_atomically(started.path, started.text, overwrite=force)
    for note in started.notes:
        click.echo(printable(f"clscope: note: {note}"), err=True)
    click.echo(printable(f"wrote {started.path}"))
    click.echo(printable(f"next: {shell_command(['clscope', 'run', str(started.path)])}"))
