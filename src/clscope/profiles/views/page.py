"""A profile as a page: call graph, flat profile, and source with heat beside its disassembly."""

from functools import cache
from importlib import metadata
from pathlib import Path, PurePath

from markupsafe import Markup

from clscope.profiles.changes import ProfileChanges
from clscope.profiles.model import (
    Profile,
    ProfiledFunction,
    ProfiledSource,
    ProfileFrame,
    hot_lines,
)
from clscope.profiles.views import figures, host_tables, page_kernels, summary, tables
from clscope.views import units
from clscope.views.html import highlight, page

_MOST_LINES = 50
_MOST_COLOURED_CHARACTERS = 800_000


def to_html(profile: Profile, comparison: ProfileChanges | None = None) -> str:
    shown = figures.Figures(profile)
    return page.render(
        Path(__file__).parent,
        "profile.html",
        profile=profile,
        name=profile.program if profile.host else PurePath(profile.program).name or profile.program,
        figures=shown,
        lines=hot_lines(profile)[:_MOST_LINES],
        comparison=comparison,
        verdict=summary.verdict,
        changed_calls=summary.changed_calls,
        tables=tables,
        host_tables=host_tables,
        units=units,
        timeline=profile.host and page_kernels.timeline(profile.host),
        data=_ScriptData(shown).all(),
        layout_library=_layout_library() if profile.calls else None,
    )


@cache
def _layout_library() -> Markup:
    """dagre runs in the page, so that the graph is laid out anew for each filter."""
    file = metadata.distribution("xstatic-dagre").locate_file("xstatic/pkg/dagre/data/dagre.min.js")
    return Markup(Path(str(file)).read_bytes().decode())


class _ScriptData:
    """What the page's scripts read. Files and places are numbered, since they recur so often."""

    def __init__(self, shown: figures.Figures) -> None:
        self._figures = shown
        self._files: dict[str, int] = {}
        self._stacks: dict[tuple[ProfileFrame, ...], int] = {}
        self._budget = _MOST_COLOURED_CHARACTERS

    def all(self) -> dict[str, object]:
        profile = self._figures.profile
        functions = [self._function(function) for function in profile.functions]
        stacks = [
            [[self._file(place.file), place.line, place.function] for place in stack]
            for stack in self._stacks
        ]
        kernels = [
            [kernel.name, page_kernels.line_facts(profile, kernel, self._file)]
            for kernel in profile.kernels
        ]
        sources = {source.file: source for source in profile.sources}
        return {
            "total": profile.total_samples,
            "period": profile.sample_period,
            "unit": profile.unit,
            "origin": profile.origin,
            "functions": functions,
            "calls": [[c.caller, c.callee, c.count, c.samples] for c in profile.calls],
            "ranks": [[rank.name, rank.samples] for rank in profile.ranks],
            "kernels": kernels,
            "stacks": stacks,
            "files": [
                self._source(sources.get(file, ProfiledSource(file))) for file in self._files
            ],
        }

    def _file(self, file: str) -> int:
        return self._files.setdefault(file, len(self._files))

    def _function(self, function: ProfiledFunction) -> dict[str, object]:
        spread = function.spread
        return {
            "name": self._figures.name(function),
            "full": function.name,
            "kind": function.kind,
            "kernel": function.kernel,
            "samples": function.samples,
            "inherited": function.inherited,
            "calls": function.calls,
            "cycle": function.cycle,
            "file": self._file(function.file),
            "line": function.line,
            "spread": spread and [spread.least, spread.most, spread.most_rank],
            "inlined": [[each.name, each.samples] for each in function.inlined],
            "lines": [
                [self._file(line.file), line.line, line.samples, line.inlined_samples]
                for line in function.lines
            ],
            "code": [
                [
                    f"{each.address:x}",
                    each.bytes,
                    each.text,
                    each.samples,
                    self._stacks.setdefault(each.frames, len(self._stacks)),
                    each.label,
                    each.note,
                    int(each.is_doubtful),
                ]
                for each in function.instructions
            ],
        }

    def _source(self, source: ProfiledSource) -> dict[str, object]:
        lines = None
        if source.text is not None:
            self._budget -= len(source.text)
            language = highlight.language_of(source.file) if self._budget > 0 else "text"
            lines = highlight.highlight(source.text, language)
        path = PurePath(source.file)
        return {
            "path": source.path or source.file,
            "name": path.name,
            "folder": str(path.parent) if path.parent.name else "",
            "searched": source.searched,
            "html": lines,
        }
