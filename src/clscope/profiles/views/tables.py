"""The tables of a profile of kernels, as cells that both the terminal and the page can show."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import PurePath

from clscope.profiles import hints
from clscope.profiles.changes import ProfileChanges
from clscope.profiles.kernels import SPACES, Branch, KernelProfile, WarpAccess, Warps
from clscope.profiles.model import OVERHEAD, Profile
from clscope.views import units


@dataclass(frozen=True)
class Link:
    """A cell that leads to a line of a kernel's source."""

    text: str
    kernel: str
    file: str
    line: int


@dataclass(frozen=True)
class Figure:
    """A cell with a number, and the value that it is sorted by."""

    text: str
    value: float
    is_notable: bool = False
    bar: float | None = None
    """The length, from 0 to 1, of a bar to draw with the number."""


ProfileCell = str | Link | Figure


@dataclass(frozen=True)
class ProfileTable:
    key: str
    title: str
    headings: tuple[str, ...]
    rows: list[list[ProfileCell]]
    remark: str = ""

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Figure) for row in self.rows)

    def without(self, *headings: str) -> "ProfileTable":
        kept = [at for at, heading in enumerate(self.headings) if heading not in headings]
        rows = [[row[at] for at in kept] for row in self.rows]
        return replace(self, headings=tuple(self.headings[at] for at in kept), rows=rows)


def exact(value: int) -> Figure:
    return Figure(f"{value:,}", value)


def duration(value: float) -> Figure:
    return Figure(units.seconds(value), value)


def share(part: float, whole: float) -> Figure:
    return Figure(units.percent(part, whole), part, bar=part / whole if whole else 0.0)


def _ratio(value: float | None, is_notable: bool = False) -> Figure:
    return Figure("-" if value is None else _three_digits(value), value or 0, is_notable)


def _three_digits(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def _kernel_link(kernel: KernelProfile) -> Link:
    return Link(kernel.name, kernel.name, kernel.file, 0)


def _site_link(kernel: KernelProfile, site: WarpAccess | Branch) -> Link:
    text = f"{PurePath(site.file).name}:{site.line}:{site.column}"
    return Link(text, kernel.name, site.file, site.line)


def kernels(profile: Profile) -> ProfileTable:
    total = sum(kernel.seconds for kernel in profile.kernels)
    with_code = {function.kernel for function in profile.functions}
    rows: list[list[ProfileCell]] = [
        [
            share(kernel.seconds, total),
            duration(kernel.seconds),
            exact(kernel.launches),
            duration(kernel.seconds / max(kernel.launches, 1)),
            exact(kernel.work_items),
            exact(kernel.samples),
            _kernel_link(kernel) if kernel.name in with_code else kernel.name,
        ]
        for kernel in profile.kernels
    ]
    headings = ("share", "time", "launches", "each", "work-items", "samples", "kernel")
    clock = "the device's" if profile.host and profile.host.device else "the"
    table = ProfileTable("kernels", "Kernels", headings, rows, f"time by {clock} clock")
    return table if profile.sample_period else table.without("samples")


def functions(profile: Profile) -> ProfileTable:
    """A function has one row for each kernel, whether it was inlined or not."""
    samples, called = Counter[tuple[str, str]](), set()
    hottest: dict[tuple[str, str], tuple[int, str, int]] = {}
    for function in profile.functions:
        own = (function.kernel, function.name)
        called.add(own)
        samples[own] += function.samples - sum(each.samples for each in function.inlined)
        samples.update({(function.kernel, each.name): each.samples for each in function.inlined})
        if function.kind == OVERHEAD:
            continue
        for line in function.lines:
            key, place = (function.kernel, line.function), (line.samples, line.file, line.line)
            hottest[key] = max(hottest.get(key, place), place)
    rows: list[list[ProfileCell]] = [
        [
            share(count, profile.total_samples),
            exact(count),
            Link(name, kernel, *hottest[kernel, name][1:]) if (kernel, name) in hottest else name,
            "" if (kernel, name) in called else "inlined",
            kernel,
        ]
        for (kernel, name), count in samples.most_common()
        if count > 0
    ]
    remark = "a builtin's time goes to its caller"
    return ProfileTable(
        "functions", "Functions", ("self", "samples", "function", "", "kernel"), rows, remark
    )


def operations(profile: Profile) -> ProfileTable:
    rows: list[list[ProfileCell]] = [
        [
            *map(exact, (counts.flops, counts.math_calls, counts.atomics, counts.barriers)),
            _ratio(kernel.flops_per_byte),
            _kernel_link(kernel),
        ]
        for kernel in profile.kernels
        if (counts := kernel.counts)
    ]
    headings = ("flops", "math calls", "atomics", "barriers", "flops/byte", "kernel")
    remark = "exact, over all work-items; bytes of global and constant memory"
    return ProfileTable("operations", "Operations", headings, rows, remark)


def memory(profile: Profile) -> ProfileTable:
    rows: list[list[ProfileCell]] = [
        [
            *map(exact, (each.loads, each.load_bytes, each.stores, each.store_bytes, each.atomics)),
            space,
            _kernel_link(kernel),
        ]
        for kernel in profile.kernels
        for space in SPACES
        if kernel.counts and (each := kernel.counts.traffic(space)).bytes
    ]
    headings = ("loads", "bytes loaded", "stores", "bytes stored", "atomics", "space", "kernel")
    return ProfileTable("memory", "Memory", headings, rows, "exact, as the source has them")


def _models(profile: Profile) -> list[tuple[KernelProfile, Warps]]:
    return [(kernel, kernel.warps) for kernel in profile.kernels if kernel.warps]


def warps(profile: Profile) -> ProfileTable:
    def excess(model: Warps, space: str) -> Figure:
        used = [each for each in model.accesses if each.space == space]
        fewest = sum(each.fewest for each in used)
        ratio = sum(each.transactions for each in used) / fewest if fewest else None
        return _ratio(ratio, any(map(hints.is_wasteful, used)))

    rows: list[list[ProfileCell]] = [
        [
            share(model.lane_instructions, model.instructions * profile.warp),
            excess(model, "global"),
            excess(model, "local"),
            Figure(f"{model.modelled_groups:,} of {model.groups:,}", model.modelled_groups),
            _kernel_link(kernel),
        ]
        for kernel, model in _models(profile)
    ]
    headings = ("active lanes", "segments/fewest", "passes/fewest", "groups modelled", "kernel")
    remark = f"a model, not a measurement: warps of {profile.warp}, 32-byte segments, 32 banks"
    return ProfileTable("warps", "GPU model", headings, rows, remark)


def accesses(profile: Profile, space: str, *, only_wasteful: bool = False) -> ProfileTable:
    found = [
        (kernel, each)
        for kernel, model in _models(profile)
        for each in model.accesses
        if each.space == space and (hints.is_wasteful(each) or not only_wasteful)
    ]
    found.sort(key=lambda pair: (-hints.waste(pair[1]), -pair[1].steps))
    rows: list[list[ProfileCell]] = [
        [
            Figure(units.count(each.steps), each.steps),
            _ratio(each.transactions / (each.steps or 1), hints.is_wasteful(each)),
            _ratio(each.fewest / (each.steps or 1)),
            Figure("" if each.stride is None else f"{each.stride:,} B", each.stride or 0),
            f"{each.action} {each.variable}".rstrip(),
            _site_link(kernel, each),
            kernel.name,
        ]
        for kernel, each in found
    ]
    title, unit = ("Coalescing", "segments") if space == "global" else ("Bank conflicts", "passes")
    headings = ("visits", unit, "fewest", "stride", "access", "line", "kernel")
    return ProfileTable(
        space, title, headings, rows, f"modelled: {space} memory, for one visit of a warp"
    )


def branches(profile: Profile, *, only_divergent: bool = False) -> ProfileTable:
    total = sum(hints.total_cost(model) for _, model in _models(profile))
    found = [
        (kernel, each)
        for kernel, model in _models(profile)
        for each in model.branches
        if each.divergent or not only_divergent
    ]
    found.sort(key=lambda pair: (-pair[1].cost, -pair[1].steps))
    rows: list[list[ProfileCell]] = [
        [
            Figure(units.count(each.steps), each.steps),
            Figure(units.percent(each.divergent, each.steps), each.divergent / (each.steps or 1)),
            Figure(units.percent(each.cost, total), each.cost),
            "loop exit" if each.is_loop else "branch",
            _site_link(kernel, each),
            kernel.name,
        ]
        for kernel, each in found
    ]
    headings = ("visits", "divergent", "cost", "", "line", "kernel")
    remark = "modelled: the visits in which a warp's work-items part"
    return ProfileTable("branches", "Divergence", headings, rows, remark)


def kernel_changes(comparison: ProfileChanges) -> ProfileTable:
    def cell(measure: str, value: float | None) -> Figure:
        if value is None:
            return Figure("-", 0)
        if measure.startswith("time"):
            return duration(value)
        return exact(value) if isinstance(value, int) else _ratio(value)

    rows: list[list[ProfileCell]] = []
    for each in comparison.kernels:
        if each.before and each.after is not None:
            ratio = each.after / each.before - 1
            change = Figure(f"{ratio:+.0%}", ratio)
        else:
            change = Figure("gone" if each.after is None else "new", 0)
        figures = (cell(each.measure, each.before), cell(each.measure, each.after), change)
        rows.append([*figures, each.measure, each.kernel])
    headings = ("before", "after", "change", "measure", "kernel")
    return ProfileTable("kernel-changes", "Kernels since the baseline", headings, rows)
