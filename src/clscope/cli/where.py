"""`clscope where`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from clscope.charsets import decode_text
from clscope.cli import binary_options

_CANNOT_TELL_STATUS = 1


class _WhereCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--bytes 48 8b 04` needs no quotes: words of one length are taken together."""
        words = list(args)
        if "--bytes" in words:
            first = words.index("--bytes") + 1
            end = first
            while end < len(words) and _are_alike(words[first], words[end]):
                end += 1
            if end > first:
                words[first:end] = [" ".join(words[first:end])]
        return super().parse_args(ctx, words)


def _are_alike(first: str, word: str) -> bool:
    return len(word) == len(first) and bool(re.fullmatch(r"(0x)?[0-9a-fA-F]+,?", word))


def _questions(arguments: tuple[str, ...]) -> list[str]:
    """Reads `-`, and joins `app(+0x12) [0x5512]` again if the shell split it."""
    questions: list[str] = []
    for argument in arguments:
        if argument == "-":
            lines = [line.strip() for line in decode_text(sys.stdin.buffer.read()).splitlines()]
            if not any(lines):
                raise click.UsageError("Standard input holds no address.")
            questions += filter(None, lines)
        elif questions and questions[-1].endswith(")") and re.fullmatch(r"\[0x\w+\]", argument):
            questions[-1] += f" {argument}"
        else:
            questions.append(argument)
    return questions


@click.command("where", cls=_WhereCommand)
@click.argument(
    "file", metavar="OBJECT", required=False, type=click.Path(readable=False, path_type=Path)
)
@click.argument("addresses", metavar="[ADDRESS]...", nargs=-1)
@click.option("--base", metavar="ADDRESS", help="Where the object was loaded in the process.")
@click.option(
    "--return-address/--exact",
    "return_addresses",
    default=None,
    help="Whether an address just after a call stands for that call. "
    "[default: only in a line of a backtrace]",
)
@click.option(
    "--bytes",
    "pasted",
    metavar="TEXT",
    help="Find this machine code, as copied from a debugger; - reads it from standard input.",
)
@click.option(
    "--context",
    metavar="N",
    type=click.IntRange(0, 10_000),
    default=4,
    help="Instructions to show on each side. [default: 4]",
)
@binary_options.code_options
def command(
    file: Path | None,
    addresses: tuple[str, ...],
    base: str | None,
    return_addresses: bool | None,
    pasted: str | None,
    context: int,
    **values: Any,
) -> None:
    """Show the function, line, inlined calls and instructions at each address.

    OBJECT is any ELF file, or a program binary of PoCL or Intel's CPU runtime. An ADDRESS is
    hexadecimal, SYMBOL+OFFSET or a line of a backtrace; - reads one from each line of standard
    input. With no OBJECT, --bytes is just decoded, for --cpu.
    """
    from clscope.binary import containers, locate
    from clscope.views import where
    from clscope.views.terminal import Terminal

    terminal = Terminal(sys.stdout)
    load_address = None if base is None else locate.parse_address(base)
    if pasted == "-" and "-" in addresses:
        raise click.UsageError("Standard input can give the addresses or --bytes, not both.")
    if pasted == "-":
        pasted = decode_text(sys.stdin.buffer.read())
    if pasted is None and not addresses:
        raise click.UsageError("Give an OBJECT and an ADDRESS, or --bytes.")
    if file is None:
        if values["objdump"]:
            raise click.UsageError("--objdump needs an OBJECT.")
        listing = locate.decode_bare(pasted or "", values["cpu"] or "x86-64", load_address or 0)
        terminal.write(where.bare_lines(listing, is_assumed=values["cpu"] is None))
        return
    locator = locate.Locator(
        containers.load(file),
        binary_options.finder_from(file, values),
        base=load_address,
        context=context,
        cpu=values["cpu"],
        objdump=values["objdump"],
        return_addresses=return_addresses,
    )
    answers = [locator.address(address) for address in _questions(addresses)]
    if pasted is not None:
        answers.append(locator.bytes(pasted))
    terminal.write([line for answer in answers for line in ([], *where.answer_lines(answer))][1:])
    if any(answer.problem for answer in answers):
        sys.exit(_CANNOT_TELL_STATUS)
