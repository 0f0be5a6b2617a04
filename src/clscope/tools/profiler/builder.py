"""Makes one profile of the messages that the devices of a run have sent."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from clscope.binary.disassemble import Disassembler
from clscope.binary.elf import Elf
from clscope.binary.symbolize import Symbolizer
from clscope.profiles import hints, sums
from clscope.profiles.annotate import Annotator, files_of
from clscope.profiles.kernels import Host, KernelProfile
from clscope.profiles.model import (
    FUNCTION,
    KERNEL,
    OVERHEAD,
    Note,
    Profile,
    ProfiledFunction,
    ProfiledSource,
)
from clscope.symbols import USER_PREFIX
from clscope.tools.profiler.forms import merge_forms, without_skid
from clscope.tools.profiler.host.hints import host_hints
from clscope.tools.profiler.messages import HostProfiled, KernelProfiled, SampledCode
from clscope.tools.profiler.options import Profiling

_FEW_SAMPLES = 100
_RUNTIME = "<scheduling>"


@dataclass
class Recording:
    """What the launcher has received. Times are in nanoseconds on the monotonic clock."""

    start: int
    end: int = 0
    kernels: list[KernelProfiled] = field(default_factory=list)
    hosts: list[tuple[int, HostProfiled]] = field(default_factory=list)
    """With the id of each process."""
    device: str = ""
    is_sampled: bool = True


def build(
    program: str,
    recording: Recording,
    wanted: Profiling,
    notes: Iterable[Note] = (),
    *,
    listings: bool = True,
) -> Profile:
    """Without `listings` the functions have no instructions, which a summary does not show."""
    functions: list[ProfiledFunction] = []
    kernels: list[KernelProfile] = []
    launches = [each for _, host in recording.hosts for each in host.other_launches]
    for name, parts in _by_kernel(recording.kernels).items():
        own = _functions(name, parts, listings)
        functions += own
        kernels.append(_kernel(name, parts, sum(function.samples for function in own)))
        launches += [replace(each, kernel=name) for part in parts for each in part.launches]
    kernels.sort(key=lambda kernel: -kernel.seconds)
    host = replace(_host(recording), launches=sums.launches(launches))
    if not host.device:  # Those who read such a profile count on one row for each.
        host = sums.across_lines(host)
    texts = {file: text for _, each in recording.hosts for file, text in each.sources.items()}
    files = {*files_of(functions), *(line.file for kernel in kernels for line in kernel.lines)}
    profile = Profile(
        program=program,
        total_samples=sum(function.samples for function in functions),
        functions=tuple(sorted(functions, key=lambda function: -function.samples)),
        origin="kernels",
        sample_period=wanted.period,
        processor="x86-64",
        sources=tuple(ProfiledSource(file, text=texts.get(file)) for file in sorted(files)),
        kernels=tuple(kernels),
        host=host,
        warp=wanted.warp,
        hints=hints.hints(kernels, host.launches, wanted.warp),
    )
    device_notes = [note for _, each in recording.hosts for note in each.notes]
    own_notes = _notes(profile, recording.is_sampled, device_notes)
    return replace(profile, notes=tuple(dict.fromkeys((*notes, *device_notes, *own_notes))))


def _by_kernel(messages: Sequence[KernelProfiled]) -> dict[str, list[KernelProfiled]]:
    """Groups the messages by kernel. Kernels of one name in different files get the file too."""
    files: dict[str, set[str]] = defaultdict(set)
    for message in messages:
        files[message.name].add(message.file)
    groups: dict[str, list[KernelProfiled]] = defaultdict(list)
    for message in messages:
        others = files[message.name] - {message.file}
        short = PurePath(message.file).name
        is_ambiguous = any(PurePath(other).name == short for other in others)
        file = message.file if is_ambiguous else short
        groups[f"{message.name} ({file})" if others else message.name].append(message)
    return groups


def _kernel(name: str, parts: list[KernelProfiled], samples: int) -> KernelProfile:
    launches = [each for part in parts for each in part.launches]
    lines = sums.lines(line for part in parts for line in part.lines)
    counted = sum(part.counted_launches for part in parts)
    counts = sums.counts([line.counts for line in lines]) if counted else None
    flops_per_byte = None
    if counts and counts.device_bytes:
        flops_per_byte = counts.flops / counts.device_bytes
    models = [part.warps for part in parts if part.warps and part.warps.modelled_groups]
    return KernelProfile(
        name=name,
        file=parts[0].file,
        line=parts[0].line,
        launches=sum(each.count for each in launches),
        work_items=sum(each.count * each.work_items for each in launches),
        seconds=sum(each.seconds for each in launches),
        samples=samples,
        counts=counts,
        counted_launches=counted,
        flops_per_byte=flops_per_byte,
        lines=tuple(line for line in lines if line.line and counted),
        warps=sums.warps(models) if models else None,
    )


def _functions(title: str, parts: list[KernelProfiled], listings: bool) -> list[ProfiledFunction]:
    codes = [code for part in parts for code in part.codes]
    forms: dict[str, list[ProfiledFunction]] = defaultdict(list)
    for library, samples in _by_library(codes).items():
        for function in _annotated(library, samples, listings):
            forms[function.name].append(function)
    for function in (each for part in parts for each in part.functions):
        forms[function.name].append(function)
    functions = []
    for name, same in forms.items():
        function = replace(merge_forms(same), kernel=title)
        if name == parts[0].name:
            launches = sum(each.count for part in parts for each in part.launches)
            function = replace(function, name=title, kind=KERNEL, calls=launches)
        functions.append(function)
    if elsewhere := sum(code.elsewhere for code in codes):
        functions.append(ProfiledFunction(_RUNTIME, elsewhere, kind=OVERHEAD, kernel=title))
    return functions


def _by_library(codes: Iterable[SampledCode]) -> dict[str, Counter[int]]:
    found: dict[str, Counter[int]] = defaultdict(Counter)
    for code in codes:
        found[code.library].update(dict(code.samples))
    return found


def _annotated(
    library: str, samples: Mapping[int, int], listings: bool
) -> Iterator[ProfiledFunction]:
    """The user's functions in one compiled library, given in base 64, with their samples."""
    code = Symbolizer(Elf.from_bytes(base64.b64decode(library), "kernel.so"))
    disassembler = Disassembler(code)
    annotator = Annotator(code, disassembler)
    for each in code.functions.functions:
        if each.symbol.startswith(USER_PREFIX):
            own = {at: count for at, count in samples.items() if each.start <= at < each.end}
            own = without_skid(own, disassembler.decode(each.start, each.end)) if own else own
            name = code.frames_at(each.start)[-1].function.removeprefix(USER_PREFIX)
            function = ProfiledFunction(name, sum(own.values()), kind=FUNCTION, symbol=each.symbol)
            function = replace(function, address=each.start, size=each.end - each.start)
            function = annotator.with_lines(function, own)
            yield annotator.with_instructions(function, own) if listings else function


def _host(recording: Recording) -> Host:
    hosts = [host for _, host in recording.hosts]
    timeline = [
        replace(event, process=process, start=max(event.start - recording.start, 0))
        for process, host in recording.hosts
        for event in host.timeline
    ]
    whole = Host(
        seconds=(recording.end - recording.start) / 1e9,
        transfers=sums.transfers(each for host in hosts for each in host.transfers),
        builds=sums.builds(each for host in hosts for each in host.builds),
        counting_seconds=sum(host.counting_seconds for host in hosts),
        timeline=tuple(sorted(timeline, key=lambda event: event.start)),
        omitted_events=sum(host.omitted_events for host in hosts),
        device=recording.device,
        waits=sums.waits(each for host in hosts for each in host.waits),
        idle=sums.idle(each for host in hosts for each in host.idle),
    )
    return replace(whole, hints=host_hints(whole))


def _notes(profile: Profile, is_sampled: bool, device_notes: Sequence[Note]) -> Iterator[Note]:
    for kernel in profile.kernels:
        if 0 < kernel.counted_launches < kernel.launches:
            part = f"{kernel.counted_launches:,} of its {kernel.launches:,} launches"
            yield Note("counts", f"the counts of `{kernel.name}` are those of {part}")
    # Launches that keep step with the sampler may run for long, and still get few samples.
    expects_samples = is_sampled and not any(note.topic == "pacing" for note in device_notes)
    if not profile.kernels:
        was_busy = profile.host and profile.host.launches
        reason = "no launch matched --kernel and --launch" if was_busy else "no kernel was launched"
        yield Note("launches", f"{reason}, so there is nothing to profile")
    elif profile.total_samples >= _FEW_SAMPLES and not any(f.lines for f in profile.functions):
        yield Note("lines", "no sample has a line: the programs must be built from their source")
    elif expects_samples and profile.total_samples < _FEW_SAMPLES:
        cure = "" if profile.host and profile.host.device else ", or raise --rate"
        yield Note(
            "samples",
            f"the kernels ran too briefly for the shares of lines to be reliable "
            f"(fewer than {_FEW_SAMPLES} samples): give them more work{cure}",
        )
