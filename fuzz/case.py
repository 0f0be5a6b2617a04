"""A kernel with its launches, and what the model expects of each."""

from collections.abc import Iterable
from dataclasses import dataclass

from fuzz.language import syntax as s
from fuzz.language.printer import Listing
from fuzz.launch import Launch, Local, View
from fuzz.model import Unpredictable
from fuzz.model.interpreter import Expected, predict

CHECK_OF_KIND = {
    "out-of-bounds-read": "memory",
    "out-of-bounds-write": "memory",
    "division-by-zero": "memory",
    "data-race": "races",
    "uninitialized": "uninitialized",
    "barrier-divergence": "barriers",
}


@dataclass(frozen=True)
class Bug:
    name: str
    kinds: tuple[str, ...]
    statements: s.Block | None
    """Where it may show; None for anywhere."""

    @property
    def check(self) -> str:
        return CHECK_OF_KIND[self.kinds[0]]


@dataclass(frozen=True)
class Case:
    seed: int
    kernel: s.Kernel
    source: str
    bug: Bug | None
    launches: tuple[Launch, ...]
    expected: tuple[Expected, ...]

    def describe(self) -> str:
        """The source, and then the launches as comments."""
        lines = [f"seed {self.seed}, planted bug: {self.bug.name if self.bug else 'none'}"]
        for number, (launch, expected) in enumerate(zip(self.launches, self.expected, strict=True)):
            lines.append(
                "launch {}: global {}, local {}, offset {}".format(number + 1, *launch.range)
            )
            for parameter, argument in zip(self.kernel.parameters, launch.arguments, strict=True):
                text = str(argument)
                if isinstance(argument, View):
                    state = "unset buffer" if launch.buffers[argument.buffer].is_unset else "buffer"
                    text = (
                        f"{argument.size} bytes at {argument.offset} of {state} {argument.buffer}"
                    )
                elif isinstance(argument, Local):
                    text = f"{argument.size} local bytes"
                lines.append(f"    {parameter.name} = {text}")
            lines += [f"    expect {kind} on line {line}" for kind, line in sorted(expected.faults)]
        return self.source + "".join(f"// {line}\n" for line in lines)


def expect(kernel: s.Kernel, listing: Listing, bug: Bug | None, launch: Launch) -> Expected:
    """Raises `Unpredictable` unless the launch is correct, or shows only the planted bug."""
    expected = predict(kernel, listing.lines, launch)
    for kind, line in expected.faults:
        if not bug or kind not in bug.kinds:
            raise Unpredictable(f"an accidental {kind}")
        if bug.statements is not None and line not in map(listing.lines.get, bug.statements):
            raise Unpredictable(f"a second {kind}")
    return expected


def make_case(seed: int, kernel: s.Kernel, bug: Bug | None, launches: Iterable[Launch]) -> Case:
    listing, launches = Listing(kernel), tuple(launches)
    expected = tuple(expect(kernel, listing, bug, launch) for launch in launches)
    return Case(seed, kernel, listing.source, bug, launches, expected)
