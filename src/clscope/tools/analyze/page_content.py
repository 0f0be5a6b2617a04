"""Gathers what an analysis page shows of the variables, the source and its assembly."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from clscope.files import read_text
from clscope.sessions.outputs import comparing
from clscope.sessions.outputs.comparison import OutputComparison
from clscope.sessions.plan import shapes
from clscope.sessions.plan.binding import BoundMemory
from clscope.sessions.plan.planning import Plan, Trial
from clscope.tools.analyze.page_assembly import assemblies
from clscope.tools.analyze.previews import preview, value_text
from clscope.tools.analyze.results import (
    Analysis,
    OutputPreview,
    PageContent,
    Preview,
    VariablePreview,
)
from clscope.tools.analyze.table import difference
from clscope.tools.analyze.trials import FinishedRun
from clscope.vendors.devices import InstalledDevice
from clscope.views import units

_MOST_SESSION_LINES = 2000
_MOST_OUTPUTS = 12
"""How many different contents of one variable are shown."""
_CHECKED_RUN = "clscope, under the checks"


def gather(
    plan: Plan,
    analysis: Analysis,
    runs: Sequence[FinishedRun],
    devices: Sequence[InstalledDevice | None],
    timeout: float,
) -> PageContent:
    """A configuration's inputs are those of its fastest valid trial on the first device."""
    trials = [plan.trials[index] for index in analysis.representatives(0)]
    sources = {name: text for t in plan.trials for name, text in t.built.program.sources.items()}
    main = os.path.abspath(plan.session.source)
    lines = read_text(plan.session.path).split("\n")
    return PageContent(
        session_text="\n".join(line[:400] for line in lines[:_MOST_SESSION_LINES]),
        variables=tuple(v for t in trials for v in _variables(plan, analysis, t, runs)),
        sources=dict(sorted(sources.items(), key=lambda item: item[0] != main)),
        assemblies=tuple(assemblies(plan, analysis, devices, timeout)),
    )


def _variables(
    plan: Plan, analysis: Analysis, trial: Trial, runs: Sequence[FinishedRun]
) -> Iterator[VariablePreview]:
    own = [run for run in runs if plan.trials[run.trial].configuration is trial.configuration]
    expected = {each.variable: each.file for each in trial.expected}
    for name, bound in trial.memory.items():
        is_uninitialized = trial.root_of(name)[0].runs == ()
        outputs, omitted = _outputs(plan, analysis, name, own) if bound.is_output else ((), 0)
        wanted = plan.store.load(expected[name], bound.block.size) if name in expected else None
        yield VariablePreview(
            trial.label,
            name,
            _description(bound),
            before=None if is_uninitialized else preview(bound, plan.data(trial, name)),
            expected=None if wanted is None else preview(bound, wanted),
            outputs=outputs,
            omitted_outputs=omitted,
        )
    for name, (type, data) in trial.values.items():
        text = value_text(np.frombuffer(data, np.uint8), type)
        yield VariablePreview(trial.label, name, type.name, Preview((text,)), is_value=True)


def _description(bound: BoundMemory) -> str:
    block = bound.block
    kind = "image of {} {}".format(*bound.image_format) if bound.image_format else bound.type.name
    shape = shapes.shown(bound.shape[::-1] if bound.image_format else bound.shape)
    facts = [f"{shape} {kind}", units.size(block.size)]
    if block.access != "read-write":
        facts.append(block.access)
    if block.parent:
        facts.append(f"at byte {block.offset} of {block.parent}")
    return ", ".join(facts)


def _outputs(
    plan: Plan, analysis: Analysis, name: str, runs: Sequence[FinishedRun]
) -> tuple[tuple[OutputPreview, ...], int]:
    """Each content that the runs left in a variable, and how many more there were.

    Wrong ones come first, and so do not fall victim to the limit.
    """
    alike: dict[tuple[object, ...], list[FinishedRun]] = {}
    for run in runs:
        trial = plan.trials[run.trial]
        if name in trial.memory:
            root, offset = trial.root_of(name)
            wanted = [each.file for each in trial.expected if each.variable == name]
            key = (run.outputs.get(root.name), offset, _description(trial.memory[name]), *wanted)
            alike.setdefault(key, []).append(run)
    # Of equal runs the last stands for all, since the timed ones have been compared already.
    judged = [(_comparison(plan, analysis, name, same[-1]), same) for same in alike.values()]
    judged.sort(key=lambda pair: not (pair[0] and pair[0].differing))
    shown = []
    for comparison, same in judged[:_MOST_OUTPUTS]:
        trial = plan.trials[same[-1].trial]
        status = ""
        if comparison and comparison.against == "expected":
            status = "wrong" if comparison.differing else "right"
        elif comparison and comparison.differing:
            status = "differs"
        shown.append(
            OutputPreview(
                _run_names(analysis, same),
                preview(trial.memory[name], plan.data(trial, name, same[-1].outputs)),
                status,
                difference(comparison) if comparison and comparison.differing else "",
            )
        )
    return tuple(shown), len(judged) - len(shown)


def _comparison(
    plan: Plan, analysis: Analysis, name: str, run: FinishedRun
) -> OutputComparison | None:
    if run.column is None:
        comparisons = comparing.compare_expected(plan, plan.trials[run.trial], run.outputs)
    else:
        comparisons = analysis.measurement(run.trial, run.column).comparisons
    return next((each for each in comparisons if each.variable == name), None)


def _run_names(analysis: Analysis, runs: Sequence[FinishedRun]) -> tuple[str, ...]:
    choices: dict[str, list[str]] = {}
    for run in sorted(runs, key=lambda run: run.column is None):
        device = _CHECKED_RUN if run.column is None else analysis.devices[run.column].name
        choices.setdefault(device, []).append(analysis.trials[run.trial].choice)
    return tuple(f"{device}: {'; '.join(names)}" for device, names in choices.items())
