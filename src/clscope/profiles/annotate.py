"""Spreads the samples of a function over its instructions, its lines and what it inlined."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from clscope.binary import names
from clscope.binary.disassemble import Disassembler
from clscope.binary.sources import SourceFinder
from clscope.binary.symbolize import SourceFrame, Symbolizer
from clscope.profiles.model import (
    Inlined,
    ProfiledFunction,
    ProfiledSource,
    ProfileFrame,
    SampledInstruction,
    SampledLine,
)

_LOOK_BACK_BYTES = 256


class Annotator:
    """Adds source lines or disassembly, with their samples, to a profiled function.

    `frames_at` replaces `program.frames_at`, for example to charge a builtin to its caller.
    """

    def __init__(
        self,
        program: Symbolizer,
        disassembler: Disassembler,
        frames_at: Callable[[int], list[SourceFrame]] | None = None,
    ) -> None:
        self._program = program
        self._disassembler = disassembler
        self._frames_at = frames_at or program.frames_at

    def _places(self, address: int) -> tuple[ProfileFrame, ...]:
        """The source frames to charge an address to, innermost first.

        Code that the compiler gave no line is charged to the inlined call around it, if there is
        one, or else to the code before it.
        """
        function = self._program.functions.at(address)
        first = max(function.start, address - _LOOK_BACK_BYTES) if function else address
        for earlier in range(address, first - 1, -1):
            frames = [frame for frame in self._frames_at(earlier) if frame.file]
            places = tuple(
                ProfileFrame(names.brief(f.function), f.file, f.line) for f in frames if f.line > 0
            )
            if places or not frames:
                return places
        return ()

    def with_lines(
        self, function: ProfiledFunction, samples: Mapping[int, int]
    ) -> ProfiledFunction:
        """Adds the samples of each line and inlined function. `samples` is by address."""
        own: Counter[tuple[str, int]] = Counter()
        in_inlined_calls: Counter[tuple[str, int]] = Counter()
        inlined: Counter[str] = Counter()
        written_in: dict[tuple[str, int], str] = {}
        for address, count in samples.items():
            places = self._places(address)
            keys = [(place.file, place.line) for place in places]
            for key, place in zip(keys, places, strict=True):
                is_own = place is places[-1]
                written_in.setdefault(key, names.brief(function.name) if is_own else place.function)
            if keys:
                own[keys[0]] += count
            if len(keys) > 1:
                inlined[places[0].function] += count
                in_inlined_calls.update(dict.fromkeys(set(keys) - {keys[0]}, count))
        return replace(
            self._with_declaration(function),
            lines=tuple(
                SampledLine(*key, written_in[key], own[key], in_inlined_calls[key])
                for key in sorted(written_in)
            ),
            inlined=tuple(Inlined(*entry) for entry in inlined.most_common()),
        )

    def with_instructions(
        self, function: ProfiledFunction, samples: Mapping[int, int]
    ) -> ProfiledFunction:
        listing = self._disassembler.between(function.address, function.address + function.size)
        starts = [instruction.address for instruction in listing]
        counts: Counter[int] = Counter()
        for address, count in samples.items():
            counts[max(bisect_right(starts, address) - 1, 0)] += count
        labels = self._program.functions.labels
        instructions = tuple(
            SampledInstruction(
                address=each.address,
                bytes=self._disassembler.hexadecimal(each.data),
                text=each.text,
                samples=counts[index],
                frames=self._places(each.address),
                label=", ".join(labels.get(each.address, ())),
                note=each.note if each.depends_on_core else names.brief(each.note),
                is_doubtful=each.depends_on_core,
            )
            for index, each in enumerate(listing)
        )
        return replace(self._with_declaration(function), instructions=instructions)

    def _with_declaration(self, function: ProfiledFunction) -> ProfiledFunction:
        """Fills in the file and line of the function's declaration, if it has none yet."""
        locations = self._program.debug.locations_at(function.address)
        if function.line or not locations:
            return function
        outer = locations[-1]
        if outer.function.file and outer.function.line:
            return replace(function, file=outer.function.file, line=outer.function.line)
        return replace(function, file=outer.file or function.file, line=outer.line)


def files_of(functions: Iterable[ProfiledFunction]) -> list[str]:
    """Every source file that a view of these functions may show."""
    files: dict[str, None] = {}
    for function in functions:
        if function.line:
            files[function.file] = None
        files.update((line.file, None) for line in function.lines)
        for instruction in function.instructions:
            files.update((place.file, None) for place in instruction.frames)
    return list(files)


def source(file: str, finder: SourceFinder) -> ProfiledSource:
    found = finder.find(file)
    return ProfiledSource(file, str(found.path or ""), found.text, found.searched)
