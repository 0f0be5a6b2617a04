"""The verdict of an audit: whether a check failed that the compiler had proven to pass."""

from collections.abc import Iterable

from clscope.compiler.tables import Claim
from clscope.errors import ClscopeError
from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event, Kind
from clscope.native.layout import Space

_RACES = (Kind.RACE, Kind.HARMLESS_RACE)
_CLAIMS: dict[Claim, tuple[tuple[Kind, ...], str]] = {
    "bounds": ((Kind.BOUNDS, Kind.PERMISSION), "the access stays inside its object"),
    "alignment": ((Kind.ALIGNMENT,), "the access is aligned"),
    "subscript": ((Kind.SUBSCRIPT,), "the index stays inside its array"),
    "division": ((Kind.DIVISION,), "the divisor is not zero"),
    "race": ((Kind.RACE,), "the access cannot race"),
    "initialized": ((Kind.UNINITIALIZED,), "the value has been set"),
    "no-wrap": ((Kind.REFUTED, Kind.OVERFLOW), "the arithmetic does not wrap"),
    "trips": ((Kind.REFUTED,), "the loop ends sooner"),
    "uniform": ((Kind.REFUTED,), "a value is the same in the whole work-group"),
}
"""For each name in a site's `proven`: the events that refute it, and what it says."""


def wrong_proof(context: LaunchContext, events: Iterable[Event]) -> ClscopeError | None:
    """The error for the first event that contradicts a proof, if there is one."""
    for event in events:
        if event.kind == Kind.UNINITIALIZED and event.object in context.job.audited_buffers:
            return _refuted(context, event.site, _CLAIMS["initialized"][1])
        sites = (event.site, event.other_site) if event.kind == Kind.RACE else (event.site,)
        for site in sites:
            for name in context.site(site).proven:
                kinds, claim = _CLAIMS[name]
                if event.kind in kinds:
                    return _refuted(context, site, claim)
    return None


def missed_race(
    context: LaunchContext, events: Iterable[Event], in_local: bool
) -> ClscopeError | None:
    """For the exact run of a launch that the race filter has passed."""
    for event in events:
        is_judged = in_local or context.variable(event.object).space != Space.LOCAL
        if event.kind in _RACES and is_judged:
            return _refuted(context, event.site, "there is no race")
    return None


def _refuted(context: LaunchContext, site: int, claim: str) -> ClscopeError:
    frame = context.stack(site)[0]
    return ClscopeError(
        f"audit failed: clscope proved that {claim} at {frame.file}:{frame.line}, "
        f"but launch {context.launch.number} of `{context.launch.kernel.name}` shows otherwise",
        "this is a bug in clscope: please report it with the kernel and its launch",
    )
