"""Findings of the check for uninitialized values."""

from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.native.layout import Space
from clscope.results.findings import Finding

_USES = {
    "branch": ("a branch depends on", "this condition depends on"),
    "address": ("an address depends on", "this address depends on"),
    "argument": ("an argument depends on", "an argument depends on"),
    "store": ("global memory is given", "the value comes from"),
    "atomic": ("an atomic in global memory works on", "the result depends on"),
}
_HELP = {
    Space.PRIVATE: "give {} a value on every path before this use",
    Space.LOCAL: "local memory starts with garbage in each work-group: set {}, then call barrier",
    Space.GLOBAL: "write or fill {} before this launch, or create it with CL_MEM_COPY_HOST_PTR",
}


def use(context: LaunchContext, event: Event) -> Finding:
    use = context.site(event.site).use
    number, offset = event.object, event.values.uninitialized.offset
    variable, title = context.variable(number), context.title(number)
    headline, lead = _USES[use]
    indexed = offset >= 0 and variable.named
    source = context.element(number, offset) if indexed else variable.name
    notes = []
    if variable.place and variable.named:
        frame = context.frame(variable.place)
        notes.append(f"{title} is declared at line {frame.line}, in {frame.function}")
    return context.finding(
        event,
        "uninitialized",
        f"{headline} a value from {title} that was never set",
        label=f"{lead} {source}",
        object=context.memory_object(number),
        notes=tuple(notes),
        help=_HELP.get(Space(variable.space), _HELP[Space.GLOBAL]).format(title),
        details={"use": use, "origin": variable.name},
    )
