"""From a program and its gmon files to a profile."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clscope.binary.sources import SourceFinder
from clscope.errors import ClscopeError
from clscope.profiles import annotate
from clscope.profiles.model import OUTSIDE, OVERHEAD, CallArc, Note, Profile, ProfiledFunction
from clscope.spelling import closest
from clscope.tools.gmon import call_graph, notes, reader
from clscope.tools.gmon.program import ProfiledProgram
from clscope.tools.gmon.totals import Totals


@dataclass(frozen=True)
class Detail:
    """Limits on the functions that get lines and disassembly, since those are slow to produce."""

    lines: int | None = None
    """How many of the hottest functions get samples by line. None for all."""
    listings: int = 300
    """The most functions to disassemble, hottest first."""
    listed_bytes: int = 400_000
    """The most bytes of code to disassemble."""
    named: tuple[str, ...] = ()
    """Functions that get lines and disassembly whatever their time."""


def build(
    program: ProfiledProgram,
    files: Sequence[Path],
    finder: SourceFinder,
    detail: Detail,
    *,
    force: bool = False,
) -> Profile:
    named = [row for name in detail.named for row in _rows_called(program, name)]
    totals = Totals(program, force=force)
    for file in files:
        totals.add(reader.read(file, program.elf.bits, program.elf.endian), str(file))
    arcs: Counter[call_graph.Arc] = Counter()
    for caller, callee, count in totals.arcs():
        if callee < program.overhead and count:
            arcs[caller if caller < program.overhead else program.outside, callee] += count
    samples = {row: int(totals.samples[row]) for row in np.flatnonzero(totals.samples).tolist()}
    estimate = call_graph.estimate(samples, arcs)
    calls: Counter[int] = Counter()
    for (_, callee), count in arcs.items():
        calls[callee] += count

    rows = sorted(
        {*samples, *(row for arc in arcs for row in arc), *named},
        key=lambda row: (-samples.get(row, 0), -estimate.inherited.get(row, 0), -calls[row], row),
    )
    functions = {
        row: _function(program, totals, row, estimate, calls.get(row), arcs[row, row])
        for row in rows
    }
    remarks = list(notes.about_the_run(program, totals, bool(arcs)))
    remarks += _add_detail(program, totals, functions, detail, named)
    ordered = tuple(functions.values())
    sources = tuple(annotate.source(file, finder) for file in annotate.files_of(ordered))
    remarks += notes.about_the_code(program, ordered, sources)
    index = {row: position for position, row in enumerate(rows)}
    return Profile(
        program=str(program.path),
        total_samples=sum(samples.values()),
        functions=ordered,
        sample_period=1 / totals.rate if totals.rate else 0.0,
        unit=totals.unit,
        processor=program.disassembler.processor.name,
        calls=tuple(
            CallArc(
                index[arc[0]], index[arc[1]], count, round(estimate.arc_samples.get(arc, 0.0), 3)
            )
            for arc, count in arcs.items()
        ),
        ranks=tuple(totals.ranks),
        sources=sources,
        notes=tuple(remarks),
    )


def _function(
    program: ProfiledProgram,
    totals: Totals,
    row: int,
    estimate: call_graph.Estimate,
    calls: int | None,
    recursive_calls: int,
) -> ProfiledFunction:
    samples, spread = int(totals.samples[row]), totals.spread(row)
    inherited = round(estimate.inherited.get(row, 0.0), 3)
    if row == program.overhead:
        return ProfiledFunction("<profiling overhead>", samples, kind=OVERHEAD, spread=spread)
    if row == program.outside:
        name = "<outside any function>"
        return ProfiledFunction(name, samples, kind=OUTSIDE, inherited=inherited, spread=spread)
    code = program.functions[row]
    return ProfiledFunction(
        name=program.symbols.name_of(code),
        samples=samples,
        calls=calls,
        symbol=code.symbol,
        aliases=code.aliases,
        file=program.symbols.debug.unit_name_at(code.start) or code.file,
        address=code.start,
        size=code.end - code.start,
        recursive_calls=recursive_calls,
        inherited=inherited,
        cycle=estimate.cycle.get(row, 0),
        spread=spread,
    )


def _rows_called(program: ProfiledProgram, name: str) -> list[int]:
    found = program.symbols.functions_called(name)
    if rows := [row for each in found if (row := program.row_at(each.start)) < program.overhead]:
        return rows
    if found:
        raise ClscopeError(f"{name} is part of the profiling overhead, which has no listing")
    table = program.symbols.functions
    for address, labels in table.labels.items():
        if name in labels and (owner := table.at(address)):
            title = program.symbols.name_of(owner)
            raise ClscopeError(
                f"{name} is a label inside {title}, not a function", f"use --annotate '{title}'"
            )
    names = [program.symbols.name_of(each).partition("(")[0] for each in program.functions]
    close = closest(name, names)
    raise ClscopeError(
        f"{program.path} has no function called {name}",
        f"did you mean {close}?"
        if close
        else "if it was inlined, annotate the function that calls it",
    )


def _add_detail(
    program: ProfiledProgram,
    totals: Totals,
    functions: dict[int, ProfiledFunction],
    detail: Detail,
    named: list[int],
) -> list[Note]:
    """Replaces entries of `functions` with ones that have lines and disassembly. Returns notes."""
    real = [row for row in functions if row < program.overhead]
    sampled = [row for row in real if functions[row].samples]
    listed, budget = set(named), detail.listed_bytes
    for position, row in enumerate(real[: detail.listings]):
        if functions[row].size <= budget or position == 0:
            listed.add(row)
            budget -= functions[row].size
    wanted = listed.union(sampled[: detail.lines])
    bins = defaultdict(list)
    for row, start, end, count in totals.bins(np.array(list(wanted), np.intp)):
        bins[row].append((start, end, count))
    annotator = annotate.Annotator(program.symbols, program.disassembler)
    for row in wanted:
        function = functions[row]
        by_address = _at_instructions(program, function, bins[row])
        function = annotator.with_lines(function, by_address)
        functions[row] = (
            annotator.with_instructions(function, by_address) if row in listed else function
        )
    if program.outside in functions and not program.is_stripped:
        return _about_outside(program, totals)
    return []


def _at_instructions(
    program: ProfiledProgram, function: ProfiledFunction, bins: list[tuple[int, int, int]]
) -> Counter[int]:
    """Samples by address. Each bin's go to the first instruction that starts in the bin."""
    if not bins:
        return Counter()
    end = function.address + function.size
    starts = [each.address for each in program.disassembler.decode(function.address, end)]
    samples: Counter[int] = Counter()
    for low, high, count in bins:
        index = bisect_left(starts, low)
        is_inside = index < len(starts) and starts[index] < high
        samples[starts[index] if is_inside else min(max(low, function.address), end - 1)] += count
    return samples


def _about_outside(program: ProfiledProgram, totals: Totals) -> list[Note]:
    sections: Counter[str] = Counter()
    for _, start, _, count in totals.bins(np.array([program.outside], np.intp)):
        section = program.elf.section_at(start)
        sections[section.name if section else "no section"] += count
    if not sections:
        return []
    places = ", ".join(f"{count} in {name}" for name, count in sections.most_common())
    stubs = any("plt" in name for name in sections)
    advice = " The PLT holds the stubs that lead to shared libraries." if stubs else ""
    return [Note("outside", f"Samples outside any function: {places}.{advice}", False)]
