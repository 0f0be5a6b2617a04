"""Options that several commands share.

A command that is decorated with some of these groups takes their values as `**values`, and
passes them to `settings_from` and `outputs_from`.
"""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from clscope.cli import session_options
from clscope.errors import ClscopeError
from clscope.settings import KNOWN_CHECKS, WARP_SIZES, Imitation, Settings, parse_checks

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from clscope.launcher.outputs import Outputs

F = TypeVar("F", bound=Callable[..., Any])

RUNS_A_PROGRAM = {"allow_interspersed_args": False}
"""A command's `context_settings`: the options after the program's name are the program's."""
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, readable=False)

_MOST_LAUNCHES = 1_000_000
_MOST_THREADS = 4096


class _Checks(click.ParamType[tuple[str, ...]]):
    name = "list"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, ...]:
        try:
            return parse_checks(value)
        except ClscopeError as error:
            self.fail(f"{error.message}; {error.hint}")

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        head = incomplete[: incomplete.rfind(",") + 1]
        choices = (head + name for name in (*KNOWN_CHECKS, "all", "none"))
        return [CompletionItem(choice) for choice in choices if choice.startswith(incomplete)]


class _Launches(click.ParamType[range]):
    name = "launch"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> range:
        if isinstance(value, range):
            return value
        found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", value.strip())
        numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not numbers or numbers[0] < 1:
            self.fail(f"{value!r} should be like 3 or 10-20; launches count from 1")
        if len(numbers) > _MOST_LAUNCHES:
            self.fail(f"{value!r} is more than {_MOST_LAUNCHES} launches")
        return numbers


class _Seconds(click.ParamType[float]):
    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds: float = click.FLOAT.convert(value, param, ctx)
        if not 0 < seconds < math.inf:
            self.fail(f"{value!r} should be a number of seconds above 0")
        return seconds


class _DeviceLimits(click.ParamType[str]):
    name = "limits"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from clscope.device import limits

        try:
            limits.parse(value)
        except ClscopeError as error:
            self.fail("; ".join(filter(None, (error.message, error.hint))))
        return str(value)


class ImitatedDevice(click.ParamType[Imitation]):
    name = "name|file"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Imitation:
        from clscope.vendors.imitating import imitation

        try:
            return value if isinstance(value, Imitation) else imitation(value)
        except ClscopeError as error:
            self.fail("; ".join(filter(None, (error.message, error.hint))))

    def is_file(self, value: str) -> bool:
        from clscope.vendors.presets import preset_name

        return preset_name(value) is None

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        from clscope.vendors.presets import PRESETS

        names = [CompletionItem(name) for name in PRESETS if name.startswith(incomplete)]
        return names or [CompletionItem(incomplete, type="file")]


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


program_argument = click.argument(
    "program",
    nargs=-1,
    required=True,
    type=click.Path(readable=False),
    metavar="[--] PROGRAM [ARGS]...",
)

selection_options = together(
    click.option(
        "--kernel",
        "kernels",
        metavar="GLOB",
        multiple=True,
        help="Only the kernels with this name; the others just run. May be repeated.",
    ),
    click.option(
        "--launch",
        "launches",
        metavar="N[-M]",
        type=_Launches(),
        multiple=True,
        help="Only these launches of each process, counted from 1. May be repeated.",
    ),
)

source_option = click.option(
    "--source-dir",
    "source_paths",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False),
    multiple=True,
    help="Look here for the files that kernel source came from. May be repeated.",
)

device_options = together(
    click.option(
        "--threads",
        metavar="N",
        type=click.IntRange(1, _MOST_THREADS),
        help="Threads that run kernels. [default: one for each core that clscope may use]",
    ),
    click.option("--build-options", metavar="TEXT", help="Added to the program's build options."),
    click.option(
        "--imitate",
        type=ImitatedDevice(),
        help="Answer as this device: gpu, cpu, nvidia, amd, intel-gpu, apple, mobile, or "
        "FILE[:DEVICE] as saved by `clscope devices --json`.",
    ),
    click.option(
        "--device-limits",
        type=_DeviceLimits(),
        help="Set the device's limits: a preset (nvidia, amd, intel-gpu, apple, mobile), "
        "KEY=VALUE, or both, as in amd,local-memory=16K.",
    ),
    source_option,
)

suppressions_option = click.option(
    "--suppressions",
    "suppression_files",
    type=click.Path(dir_okay=False),
    multiple=True,
    help="Leave out the findings that this TOML file matches. May be repeated.",
)

checking_options = together(
    click.option(
        "--checks",
        type=_Checks(),
        default="all",
        help=f"Some of {', '.join(KNOWN_CHECKS)}; or all, none, all,-races. [default: all]",
    ),
    click.option(
        "--uniform-writes/--no-uniform-writes",
        help="Count it as a race when two work-items store the same value.",
    ),
    click.option(
        "--strict-races/--no-strict-races",
        help="Make the races that cannot change a result errors, not warnings.",
    ),
    click.option(
        "--warp",
        metavar="N",
        type=click.Choice(WARP_SIZES),
        help="Run each N neighbouring work-items in lock step, as many GPUs do: 32 for NVIDIA.",
    ),
    click.option(
        "--strict-api/--no-strict-api", help="Make failed API calls errors, not warnings."
    ),
    click.option("--leaks/--no-leaks", help="List the objects that were never released."),
    click.option(
        "--kernel-timeout",
        type=_Seconds(),
        help="Stop a launch that runs this long, and show where it was.",
    ),
    suppressions_option,
)

findings_output_options = together(
    click.option("--json", type=OUTPUT_FILE, help="Save the results as JSON."),
    click.option("--sarif", type=OUTPUT_FILE, help="Save the findings as SARIF 2.1.0."),
    click.option("--html", type=OUTPUT_FILE, help="Save a self-contained web page."),
    click.option(
        "--gen-suppressions",
        type=OUTPUT_FILE,
        help="Add an entry for each finding to this suppression file.",
    ),
    click.option(
        "--error-exitcode",
        metavar="N",
        type=click.IntRange(0, 255),
        default=1,
        help="The exit status if there are errors. [default: 1]",
    ),
)

check_command_options = together(
    checking_options,
    selection_options,
    click.option(
        "--device",
        metavar="NAME",
        help="Run the checked kernels on this device, as `clscope devices` lists it: gpu, "
        "nvidia, intel. [default: clscope, its own]",
    ),
    device_options,
    click.option(
        "--max-findings",
        metavar="N",
        type=click.IntRange(0),
        help="Report this many errors, and as many warnings; 0 reports all. [default: 100]",
    ),
    click.option(
        "--exit-on-first-error/--no-exit-on-first-error",
        help="Kill the program at its first error.",
    ),
    click.option(
        "--require-launch/--no-require-launch",
        help="Exit with 2 unless at least one launch was checked.",
    ),
    click.option("--log-file", type=OUTPUT_FILE, help="Write reports here, not to stderr."),
    findings_output_options,
    click.option(
        "--save-repro",
        metavar="DIR",
        type=click.Path(file_okay=False, writable=True),
        help="Save each launch that has a finding as a session, in a folder under this one.",
    ),
    session_options.picking(),
)
"""All those of `check`. They are also the keys that a project's defaults may have."""


def settings_from(values: Mapping[str, Any]) -> Settings:
    """An option sets the field of `Settings` that has its name."""
    names = (field.name for field in dataclasses.fields(Settings))
    given = {name: values[name] for name in names if values.get(name) is not None}
    given["launches"] = tuple(sorted(set().union(*given.get("launches", ()))))
    given["source_paths"] = tuple(map(os.path.abspath, given.get("source_paths", ())))
    given.pop("device", None)
    return Settings(**given)


def outputs_from(values: Mapping[str, Any]) -> "Outputs":
    from clscope.launcher.outputs import Outputs

    names = ("json", "sarif", "html", "gen_suppressions", "log_file")
    paths = (values.get(name) for name in names)
    return Outputs(*("/dev/stdout" if path == "-" else path for path in paths))
