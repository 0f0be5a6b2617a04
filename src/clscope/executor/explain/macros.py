"""Adds to a finding the lines of macros' definitions at which it happens."""

from dataclasses import replace

from clscope.compiler.macro_lines import MacroLines
from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.results.findings import Finding
from clscope.settings import Settings


def annotate(
    finding: Finding, context: LaunchContext, events: list[Event], settings: Settings
) -> Finding:
    code = context.job.kernel
    if code.macro_lines is None:
        code.macro_lines = MacroLines(context.launch.program, code.compiled, settings)
    sites = (site for event in events for site in (event.site, event.other_site))
    stacks = {site: context.stack(site) for site in sites if site}
    found = (
        code.macro_lines.of(site, stack[0])
        for shown in (finding.stack, finding.other_stack)
        for site, stack in stacks.items()
        if stack == shown
    )
    return replace(finding, macros=tuple(dict.fromkeys(filter(None, found))))
