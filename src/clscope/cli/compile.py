"""`clscope compile`."""

import itertools
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clscope.cli import options
from clscope.errors import ClscopeError
from clscope.files import require_safe_outputs, write_atomically
from clscope.settings import parse_checks

if TYPE_CHECKING:
    from clscope.tools.listing.request import ListingRequest, ListingTarget

_OUTPUTS = ("asm", "llvm", "llvm-opt", "spirv", "ptx", "amdgcn", "opencl", "object", "binary")
_ERROR_STATUS = 1
_MOST_ITEMS = 1 << 31
_BARE_BUILD_OPTION = re.compile(r"-(cl-\S+|W\S+|w|g|O\d|U\w+|f[a-z]\S+|pedantic\S*)")


class _Sizes(click.ParamType[tuple[int, int, int]]):
    name = "X[,Y[,Z]]"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int, int]:
        words = re.split(r"\s*[,x ]\s*", value.strip().lower())
        is_number = all(re.fullmatch(r"[0-9]{1,10}", word) for word in words)
        if len(words) > 3 or not is_number or not all(0 < int(w) <= _MOST_ITEMS for w in words):
            self.fail(f"{value!r} should be like 64 or 16,16, with sizes from 1 to {_MOST_ITEMS}")
        x, y, z = (*map(int, words), 1, 1)[:3]
        return x, y, z


class _CompileCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--checks` may stand alone, even just before the file, and so may build options."""
        words = list(args)
        options = [param for param in self.params if isinstance(param, click.Option)]
        take_values = {name for option in options if not option.is_flag for name in option.opts}
        for index, (word, following) in enumerate(itertools.pairwise([*args, "-"])):
            if index and words[index - 1] in take_values:
                continue
            if word == "--":
                break
            is_list = re.fullmatch(r"[a-z][a-z,-]*", following) and not os.path.exists(following)
            if word == "--checks" and not is_list:
                words[index] = "--checks=all"
            elif _BARE_BUILD_OPTION.fullmatch(word):
                words[index] = f"--options={word}"
        return super().parse_args(ctx, words)


@click.command("compile", cls=_CompileCommand)
@click.argument("file", metavar="FILE.cl", type=click.Path(readable=False, path_type=Path))
@click.option("-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="Define a macro.")
@click.option("-I", "folders", metavar="DIR", multiple=True, help="Look here for headers.")
@click.option(
    "--options",
    "build_options",
    metavar="TEXT",
    multiple=True,
    help="Build options. One such as -cl-std=CL2.0 or -Werror may also stand by itself.",
)
@click.option("--emit", type=click.Choice(_OUTPUTS), help="What to write. [default: asm]")
@click.option("-o", "--output", type=options.OUTPUT_FILE, help="Write it here, not to stdout.")
@click.option(
    "--html", type=options.OUTPUT_FILE, help="Save source, IR and assembly side by side as a page."
)
@click.option(
    "-k", "--kernel", "kernels", metavar="GLOB", multiple=True, help="Only these kernels."
)
@click.option(
    "--cpu",
    metavar="NAME",
    default="",
    help="sse4.2, avx2, avx512, or any x86-64 or AArch64 core; for a GPU, sm_80 or gfx1100 and "
    "the like. [default: this machine]",
)
@click.option(
    "--device", metavar="NAME", default="", help="List the code of this installed runtime."
)
@click.option(
    "--debug-info/--no-debug-info",
    default=True,
    help="Ask that runtime for line tables. Without them its code is exactly as in a plain build.",
)
@click.option("--checks", metavar="[LIST]", help="List the form that has all checks, or these.")
@click.option(
    "--local-size", type=_Sizes(), help="List the form for large launches of this work-group size."
)
@click.option("--global-size", type=_Sizes(), help="Of those launches. [default: a million items]")
def command(file: Path, output: str | None, html: str | None, **values: Any) -> None:
    """Compile an OpenCL C file, and list its code with the source line of each instruction.

    The assembly is disassembled from the very object that clscope's device runs, or with --device
    from the one that an installed runtime makes.

    The exit status is 1 if the source has errors.
    """
    from clscope.compiler.build import BuildError
    from clscope.tools.listing.request import BINARY_OUTPUTS, compiled

    request = _request(file, values)
    output, html = output if output != "-" else None, html if html != "-" else "/dev/stdout"
    wants_output = bool(output or values["emit"] or not html)
    if request.emit in BINARY_OUTPUTS and output is None and sys.stdout.isatty():
        raise ClscopeError(f"--emit {request.emit} is not text", "name a file with -o")
    if html and request.emit in ("spirv", "opencl"):
        shown = "SPIR-V" if request.emit == "spirv" else "the checked OpenCL C"
        raise ClscopeError(f"--html cannot show {shown}")
    outputs = {name: path for name, path in ((request.emit, output), ("html", html)) if path}
    require_safe_outputs(outputs, [file], any_content=BINARY_OUTPUTS)
    try:
        with compiled(request, _show_log) as target:
            if wants_output:
                _write(request, target, output)
            if html:
                from clscope.tools.listing.page import listing_page

                write_atomically(html, listing_page(target.listing))
    except BuildError as error:
        _show_log(error.log)
        sys.exit(_ERROR_STATUS)


def _request(file: Path, values: dict[str, Any]) -> "ListingRequest":
    from clscope.compiler.frontend.options import quoted
    from clscope.tools.listing.request import ListingRequest

    words = [*(f"-D{macro}" for macro in values["macros"]), *(f"-I{f}" for f in values["folders"])]
    return ListingRequest(
        file=file,
        emit=values["emit"] or "asm",
        options=" ".join([*map(quoted, words), *values["build_options"]]).strip(),
        kernels=values["kernels"],
        cpu=values["cpu"],
        device="" if values["device"] == "clscope" else values["device"],
        checks=parse_checks(values["checks"]) if values["checks"] else (),
        local_size=values["local_size"],
        global_size=values["global_size"],
        debug_info=values["debug_info"],
    )


def _show_log(log: str) -> None:
    from clscope.views.report import build_failure_lines
    from clscope.views.terminal import Terminal

    if log.strip():
        Terminal(sys.stderr).write(build_failure_lines(log)[1:-1])


def _write(request: "ListingRequest", target: "ListingTarget", output: str | None) -> None:
    from clscope.tools.listing.request import BINARY_OUTPUTS
    from clscope.tools.listing.view import listing_lines
    from clscope.views.report import plain
    from clscope.views.terminal import Terminal

    if request.emit in BINARY_OUTPUTS:
        data, notes = target.file()
        write_atomically(output or "/dev/stdout", data)
    else:
        listing = target.text()
        lines = listing_lines(listing, ir=request.emit.startswith("llvm"))
        notes = listing.notes if output else ()
        if output:
            write_atomically(output, plain(lines))
        else:
            terminal = Terminal(sys.stdout)
            terminal.write(lines)
            if terminal.error and not isinstance(terminal.error, BrokenPipeError):
                raise ClscopeError(f"cannot write the listing: {terminal.error.strerror}")
    Terminal(sys.stderr).write(
        [[("clscope: ", ""), ("note", "other"), (f": {n}", "")] for n in notes]
    )
