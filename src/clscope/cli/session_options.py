"""What the commands that take a session share."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import click

from clscope.sessions.formats import is_session

F = TypeVar("F", bound=Callable[..., Any])


class TakesSession(click.Command):
    """Options may follow a session, though after a program they are the program's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with contextlib.suppress(click.UsageError):
            values, _, _ = self.make_parser(ctx).parse_args(list(args))
            words = values.get("program")
            if isinstance(words, tuple | list) and words and is_session(words[0]):
                ctx.allow_interspersed_args = True
        return super().parse_args(ctx, args)


def picking(*long_kernel_flag: str) -> Callable[[F], F]:
    """`-k` and `-c`, as the values `session_kernels` and `configurations`."""
    kernel = click.option(
        "-k",
        *long_kernel_flag,
        "session_kernels",
        metavar="KERNEL",
        multiple=True,
        help="Only the session's configurations that launch this kernel. May be repeated.",
    )
    configuration = click.option(
        "-c",
        "--configuration",
        "configurations",
        metavar="NAME",
        multiple=True,
        help="Only this configuration of the session. May be repeated.",
    )
    return lambda function: kernel(configuration(function))


session_argument = click.argument("session", type=click.Path(readable=False))

force_option = click.option("-f", "--force", is_flag=True, help="Overwrite files that exist.")


def output_option(text: str, *, required: bool = False) -> Callable[[F], F]:
    folder = click.Path(file_okay=False)
    return click.option("-o", "--output", metavar="DIR", type=folder, required=required, help=text)
