"""`clscope check`."""

import click


@click.command("check")
def command() -> None:
    """Run a program and report the faults of its kernels."""
    raise click.UsageError("check is not available yet")
