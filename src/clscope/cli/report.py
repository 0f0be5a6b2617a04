"""`clscope report`."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import click

from clscope.cli import binary_options, options
from clscope.errors import ClscopeError

Document = tuple[dict[str, Any], str]
"""A file's JSON, and its path."""


def _findings(files: Sequence[Document], old: Sequence[Document], values: Mapping[str, Any]) -> int:
    from clscope.results import baseline, merging, saved, suppressions
    from clscope.views import report
    from clscope.views.terminal import Terminal

    _refuse(values, ("flat", "graph", "lines", "annotate", "top", "dot", "trace"), "findings")
    results = merging.merge([saved.from_data(*file) for file in files])
    if values["require_launch"] is not None:
        results = replace(results, require_launch=values["require_launch"])
    if values["suppression_files"]:
        results = suppressions.applied(results, suppressions.load(values["suppression_files"]))
    before = [saved.from_data(*file) for file in old]
    changes = baseline.compare(results, merging.merge(before)) if before else None
    outputs = options.outputs_from(values)
    outputs.require_writable([path for _, path in (*files, *old)])
    outputs.write(results, changes)
    shared_stdout = "/dev/stdout" in outputs.paths().values()
    Terminal(sys.stderr if shared_stdout else sys.stdout).write(
        report.results_lines(results, changes)
    )
    if changes:
        has_new_errors = any(finding.severity == "error" for finding in changes.new)
        failed = has_new_errors or results.omitted_errors > 0
    else:
        failed = results.errors > 0
    return int(values["error_exitcode"]) if failed else 0 if results.complete else 2


def _profiles(files: Sequence[Document], old: Sequence[Document], values: Mapping[str, Any]) -> int:
    from clscope.profiles import file as profile_file
    from clscope.profiles.views.outputs import show

    _refuse(
        values, ("sarif", "gen_suppressions", "suppression_files", "require_launch"), "profiles"
    )
    views = binary_options.profile_views_from(values)
    if len(old) > 1 or (len(files) > 1 and views.files):
        raise ClscopeError("profiles are not merged", "give one profile and at most one baseline")
    binary_options.protect([path for _, path in (*files, *old)], views.files)
    baseline = profile_file.from_data(*old[0]) if old else None
    for profile in [profile_file.from_data(*file) for file in files]:
        show(profile, views, baseline)
    return 0


def _analyses(files: Sequence[Document], old: Sequence[Document], values: Mapping[str, Any]) -> int:
    from clscope.tools.analyze import results as analysis
    from clscope.tools.analyze.table import lines
    from clscope.views.terminal import Terminal

    _refuse(values, [name for name in values if name != "error_exitcode"], "an analysis")
    if old:
        raise ClscopeError("--baseline does not apply to an analysis")
    for each in [analysis.from_data(*file) for file in files]:
        Terminal(sys.stdout).write(lines(each))
    return 0


def _refuse(values: Mapping[str, Any], names: Sequence[str], kind: str) -> None:
    for option in click.get_current_context().command.params:
        if option.name in names and values[option.name] not in (None, False, ()):
            raise ClscopeError(f"{option.opts[0]} does not apply to {kind}")


_VIEWERS: dict[str, Callable[[Sequence[Document], Sequence[Document], Mapping[str, Any]], int]] = {
    "findings": _findings,
    "profile": _profiles,
    "analysis": _analyses,
}
"""By the kind of file. Each shows the files against the baseline, and gives the exit status."""


@click.command("report")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path())
@click.option(
    "--baseline",
    metavar="OLD",
    type=click.Path(dir_okay=False),
    multiple=True,
    help="Show what has changed since these results. May be repeated.",
)
@click.option(
    "--require-launch/--no-require-launch",
    default=None,
    help="Exit with 2 unless at least one launch was checked. [default: as in the saved run]",
)
@options.suppressions_option
@options.findings_output_options
@binary_options.profile_text_options
@binary_options.trace_option
def command(files: tuple[str, ...], baseline: tuple[str, ...], **values: Any) -> None:
    """Show results that were saved with --json, or turn them into another format.

    Several files, such as those of a cluster job's ranks, are merged. The exit status is 1 if there
    are errors (with --baseline, new errors), else 2 if a check was incomplete, else 0.
    Profiles are shown one after another.
    """
    from clscope.results import documents, saved

    def read(paths: Sequence[str]) -> list[Document]:
        distinct = {os.path.realpath(path): path for path in paths}
        return [(documents.read_json(path), path) for path in distinct.values()]

    current, old = read(files), read(baseline)
    kinds = {saved.kind_of(data): path for data, path in current + old}
    for kind, path in kinds.items():
        if kind not in _VIEWERS:
            raise ClscopeError(f"{path} is not a file of results that `--json` saved")
    if len(kinds) > 1:
        mixture = " and ".join(f"{kind} ({path})" for kind, path in kinds.items())
        raise ClscopeError(f"cannot show {mixture} together")
    sys.exit(_VIEWERS[next(iter(kinds))](current, old, values))
