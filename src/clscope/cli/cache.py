"""`clscope cache`."""

import click

from clscope.views.text import counted


def _describe(entries: int, size: int) -> str:
    return f"{counted(entries, 'entry', 'entries')}, {size / (1 << 20):.1f} MB"


@click.command("cache")
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@click.option("--clear", is_flag=True, help="The same as `clscope cache clear`.")
def command(action: str, clear: bool) -> None:
    """Show or clear the cache of compiled kernels.

    CLSCOPE_CACHE names its folder, and CLSCOPE_CACHE_SIZE its limit in megabytes.
    """
    from clscope.toolchain import cache

    if clear or action == "clear":
        click.echo(f"removed {_describe(*cache.clear())}")
        return
    click.echo(f"folder: {cache.root()}")
    click.echo(f"holds:  {_describe(*cache.usage())}")
    click.echo(f"limit:  {cache.limit() >> 20} MB")
