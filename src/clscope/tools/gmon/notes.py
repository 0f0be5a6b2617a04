"""What a reader must know before trusting a gmon profile."""

from collections.abc import Iterator, Sequence

from clscope.profiles.model import Note, ProfiledFunction, ProfiledSource
from clscope.tools.gmon.program import ProfiledProgram
from clscope.tools.gmon.totals import Totals

_FEW_SAMPLES = 30
_COARSE_BIN_BYTES = 16
_LONG_RUN_SAMPLES = 2**15
"""Half of what a bin can count. The samples that a bin lost are not in the total."""
_MOST_NAMED = 4


def about_the_run(program: ProfiledProgram, totals: Totals, has_calls: bool) -> Iterator[Note]:
    total = int(totals.samples.sum())
    if totals.mismatch_warning:
        yield Note("mismatch", totals.mismatch_warning)
    if program.is_stripped:
        yield Note(
            "stripped",
            f"{program.path} is stripped, so its functions have no names and their samples count "
            "as outside any function. Name the program as it was before `strip`: the same gmon "
            "files fit it.",
        )
    if not totals.widest_bin:
        yield Note("no-samples", "There are no samples: the run recorded only calls.")
    elif total == 0:
        yield Note(
            "no-samples",
            "There are no samples. The run was too short, or spent its time waiting, in the kernel "
            "or in shared libraries. Give it more work, or sum many runs.",
        )
    elif total < _FEW_SAMPLES:
        yield Note("few-samples", f"With a total of {total}, the samples are too few to trust.")
    if any(rank.samples >= _LONG_RUN_SAMPLES for rank in totals.ranks):
        yield Note(
            "long-run",
            "A bin counts to 65,535 and then starts again at 0, so in a run this long the hottest "
            "instructions may have lost samples. Compare the total with the run's CPU time, or "
            "sum several shorter runs.",
        )
    if totals.widest_bin and not totals.rate:
        yield Note("no-rate", "The file gives no sampling rate, so times are shown as samples.")
    if not has_calls and not program.is_stripped:
        yield Note("no-calls", f"No calls were counted {_why_no_calls(program)}")
    if has_calls and program.starts_threads:
        one_thread = "OMP_NUM_THREADS=1" if program.uses_openmp else "one thread"
        yield Note(
            "threads",
            "The program can start threads, and call counts are too low if it did: mcount drops "
            "a call while it is counting another thread's. The ~ estimates rest on those counts. "
            f"For exact ones, run it with {one_thread}.",
        )
    if totals.widest_bin > _COARSE_BIN_BYTES:
        yield Note(
            "coarse",
            f"A sample is known only to within {totals.widest_bin:.0f} bytes, so the times of "
            "lines and of small functions are rough.",
        )
    if totals.has_block_counts:
        yield Note("block-counts", "The file's basic-block counts are not shown.", False)
    if program.libraries:
        yield Note("shared-libraries", _about_libraries(program, totals), False)


def _why_no_calls(program: ProfiledProgram) -> str:
    if not program.calls_mcount:
        return (
            "in the program. Its sources were not compiled with -pg (linking with it is not "
            "enough)."
        )
    return (
        "between the program's functions. Those that were compiled with -pg and ran were inlined, "
        "or were called only from a library, as main is."
    )


def _about_libraries(program: ProfiledProgram, totals: Totals) -> str:
    names, advice = _some(program.libraries), "Link with -static to see it."
    if program.loads_libraries:
        names += ", and any loaded with dlopen"
        advice = "To see it, link their code into the program, or use a profiler such as perf."
    text = f"Time in shared libraries ({names}) was never sampled and is not in the total. {advice}"
    if calls := totals.calls_into_libraries:
        text += (
            " Compiling a library with -pg does not help: it only counts the program's calls "
            f"into it, which are not shown ({calls:,} in all)."
        )
    return text


def about_the_code(
    program: ProfiledProgram,
    functions: Sequence[ProfiledFunction],
    sources: Sequence[ProfiledSource],
) -> Iterator[Note]:
    debug, processor = program.symbols.debug, program.disassembler.processor
    if not debug.is_present and not debug.problem and not program.is_stripped:
        text = "The program has no debug information: build it with -g to see source lines."
        yield Note("no-lines", text, False)
    if debug.problem:
        yield Note("no-lines", f"Some source lines are unknown: {debug.problem}.")
    if missing := [source.file for source in sources if source.text is None]:
        yield Note(
            "missing-source",
            f"Source not found: {_some(missing)}. Use --source-dir DIR or --path-map OLD=NEW; "
            "--annotate FUNCTION lists where clscope looked.",
            False,
        )
    if processor.evidence:
        text = f"Decoded for {processor.name}, since the program mentions {processor.evidence}."
        yield Note("processor", text, False)
    core_dependent = [f.name for f in functions if any(each.is_doubtful for each in f.instructions)]
    if core_dependent:
        names = _some(core_dependent)
        yield Note(
            "processor",
            f"Some words in {names} mean different things on different PowerPC cores, "
            "and are marked. Name the core with --cpu: ppc450, ppc440, e500 or power.",
        )
    if any(f.instructions for f in functions) and not program.disassembler.is_supported:
        text = f"clscope cannot decode {processor.name}: name its objdump with --objdump."
        yield Note("processor", text)


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
