"""Oclgrind's flags. Each only sets a variable, so the variables decide everything."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clscope.sessions.sim.errors import ABORTED, Refusal
from clscope.settings import Settings
from clscope.tools.oclgrind.plugin import OclgrindPlugin

IMITATED_VERSION = "21.10"
MOST_ERRORS = 1_000_000

PROGRAM, KERNEL = "oclgrind", "oclgrind-kernel"


class Flag(NamedTuple):
    name: str
    value: str
    """What follows it in the usage. A switch has none."""
    help: str
    short: str = ""
    only: str = ""

    @property
    def variable(self) -> str:
        return "OCLGRIND_" + self.name[2:].upper().replace("-", "_")


FLAGS = (
    Flag("--build-options", "OPTIONS", "Add these to each program's build options"),
    Flag("--check-api", "", "Explain every API call that fails", only=PROGRAM),
    Flag("--compute-units", "UNITS", "The compute units that the device reports [1]"),
    Flag("--constant-mem-size", "BYTES", "The device's constant memory [65536]"),
    Flag("--data-races", "", "Check for data races"),
    Flag("--disable-pch", "", "Accepted, and has no effect"),
    Flag("--dump-spir", "", "Save each program as $TMPDIR/oclgrind_*.{cl,ll,bc}"),
    Flag("--global-mem", "", "Dump all global memory after the kernel", "-g", KERNEL),
    Flag("--global-mem-size", "BYTES", "The device's global memory [134217728]"),
    Flag("--help", "", "Show this text", "-h"),
    Flag("--inst-counts", "", "Count the operations of each launch"),
    Flag("--interactive", "", "Debug each launch, with commands from standard input", "-i"),
    Flag("--local-mem-size", "BYTES", "The device's local memory [32768]"),
    Flag("--log", "LOGFILE", "Write reports here, not to stderr"),
    Flag("--max-errors", "NUM", "Stop reporting after this many [1000]"),
    Flag("--max-wgsize", "WGSIZE", "The device's largest work-group [1024]"),
    Flag("--num-threads", "NUM", "Run work-groups on this many threads"),
    Flag("--pch-dir", "DIR", "Accepted, and has no effect"),
    Flag("--plugins", "PLUGINS", "Not supported"),
    Flag("--quick", "", "Run only the first and the last work-group", "-q"),
    Flag("--uniform-writes", "", "Also report races between writes of one value"),
    Flag("--uninitialized", "", "Check for values that were never set"),
    Flag("--version", "", "Show the version", "-v"),
)

# For each variable: its default, and the device limits that it sets.
_LIMITS = {
    "CONSTANT_MEM_SIZE": (65536, ("constant-memory",)),
    "GLOBAL_MEM_SIZE": (134217728, ("global-memory", "allocation-size")),
    "LOCAL_MEM_SIZE": (32768, ("local-memory",)),
    "MAX_WGSIZE": (1024, ("work-group-size",)),
}
_DROPPED_OPTIONS = re.compile(
    r"""(?<!\S)-cl-(fast-relaxed-math | finite-math-only | single-precision-constant
                    | unsafe-math-optimizations | no-signed-zeros)(?!\S)""",
    re.VERBOSE,
)


class Shown(Exception):
    """The command only has this text to print."""

    def __init__(self, text: str, status: int = 0) -> None:
        self.text = text
        self.status = status


def _flags_of(command: str) -> list[Flag]:
    return [flag for flag in FLAGS if flag.only in ("", command)]


def usage(command: str) -> str:
    rows = []
    for flag in _flags_of(command):
        name = f"{flag.name} [{flag.short}]" if flag.short else flag.name
        rows.append(f"  {name:<20}{flag.value:<9}{flag.help}")
    lines = [
        f"Usage: clscope {command} [OPTIONS] {'COMMAND' if command == PROGRAM else 'simfile'}",
        f"       clscope {command} [--help | --version]",
        *("", "Options:", *rows, ""),
        "Each option but -g sets a variable: --data-races is OCLGRIND_DATA_RACES=1.",
    ]
    return "\n".join([*lines, ""])


def _banner() -> str:
    from importlib.metadata import version

    return f"\nOclgrind {IMITATED_VERSION} interface, provided by clscope {version('clscope')}\n\n"


@dataclass(frozen=True)
class Invocation:
    command: str
    operands: tuple[str, ...]
    """The program and its arguments, or the `.sim` file."""
    environment: dict[str, str]
    dumps_memory: bool = False

    def text(self, name: str) -> str:
        return self.environment.get(f"OCLGRIND_{name}", "")

    def is_on(self, name: str) -> bool:
        return self.text(name) == "1"

    def number(self, name: str, default: int, least: int = 1) -> int:
        text = self.environment.get(f"OCLGRIND_{name}")
        if text is None:
            return default
        if not re.fullmatch(r"\s*\+?[0-9]{1,19}", text) or int(text) < least:
            raise Refusal(f"\nOclgrind: Invalid value for OCLGRIND_{name}", ABORTED)
        return int(text)

    @property
    def max_errors(self) -> int:
        return min(self.number("MAX_ERRORS", 1000, least=0), MOST_ERRORS)

    def settings(self) -> Settings:
        if self.text("PLUGINS"):
            raise Refusal(
                "clscope: error: --plugins (OCLGRIND_PLUGINS) is not supported:"
                " a plugin is linked against Oclgrind's own interpreter"
            )
        is_program = self.command == PROGRAM
        optional = {"DATA_RACES": "races", "UNINITIALIZED": "uninitialized", "CHECK_API": "api"}
        dumps = self.is_on("DUMP_SPIR")
        device_limits = self._limits() if is_program else ""
        compute_units = min(self.number("COMPUTE_UNITS", 1), 2**32 - 1) if is_program else 0
        return Settings(
            keep_source_layout=True,
            checks=("memory", "barriers", *(c for name, c in optional.items() if self.is_on(name))),
            uniform_writes=self.is_on("UNIFORM_WRITES"),
            strict_races=True,
            device_limits=device_limits,
            threads=min(self.number("NUM_THREADS", 0), 1024),
            build_options=_DROPPED_OPTIONS.sub("", self.text("BUILD_OPTIONS")),
            # Specialised code may run the work-items of a group in another order.
            specialise="never",
            # The log would take an audited check for one of the kernel's own.
            audit=False,
            pause_at_findings=True,
            plugin=OclgrindPlugin(
                # One more, to know that some are left out.
                occurrences=self.max_errors + 1,
                first_and_last_group=self.is_on("QUICK"),
                instruction_counts=self.is_on("INST_COUNTS"),
                compute_units=compute_units,
                dump_prefix=os.path.join(tempfile.gettempdir(), "oclgrind_") if dumps else "",
            ),
        )

    def _limits(self) -> str:
        from clscope.device import limits
        from clscope.errors import ClscopeError

        chosen = []
        for name, (default, keys) in _LIMITS.items():
            chosen += [f"{key}={self.number(name, default)}" for key in keys]
            try:
                limits.parse(",".join(chosen))
            except ClscopeError as error:
                raise Refusal(f"clscope: error: OCLGRIND_{name}: {error.message}") from None
        return ",".join(chosen)


def parse(command: str, words: Sequence[str], inherited: Mapping[str, str]) -> Invocation:
    """`command` is PROGRAM or KERNEL."""
    known = {name: flag for flag in _flags_of(command) for name in (flag.name, flag.short) if name}
    environment, dumps_memory = dict(inherited), False
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        flag = known.get(word)
        if not word.startswith("-"):
            if operands:
                raise Refusal(f"Unexpected positional argument '{word}'")
            operands = [word, *rest] if command == PROGRAM else [word]
        elif flag is None:
            raise Refusal(f"Unrecognised option '{word}'")
        elif flag.name in ("--help", "--version"):
            raise Shown(usage(command) if flag.name == "--help" else _banner())
        elif flag.name == "--global-mem":
            dumps_memory = True
        elif (value := next(rest, None) if flag.value else "1") is None:
            raise Refusal(f"Missing argument to {flag.name}")
        else:
            environment[flag.variable] = value
    if not operands:
        raise Shown(usage(command), 1)
    return Invocation(command, tuple(operands), environment, dumps_memory)
