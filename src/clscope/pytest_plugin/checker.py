"""Fails each test during which our device found an error."""

import os
import shlex
import sys
from collections.abc import Generator, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import click
import pytest

from clscope import records
from clscope.cli.check import check_from_options
from clscope.errors import ClscopeError
from clscope.pytest_plugin.relay import Relay
from clscope.results.findings import Finding
from clscope.results.merging import merge
from clscope.results.reports import reports
from clscope.results.run import Problem, Results
from clscope.results.suppressions import require_kind
from clscope.views import report, variants, wording
from clscope.views.text import short_path

_SEEN = pytest.StashKey[set[str]]()
_CHILDREN = pytest.StashKey[set[int]]()
"""The processes other than pytest's that have used the device during a test."""
_REFUSED = pytest.StashKey[bool]()
"""A bad marker fails one phase of its test, not each of them."""

Phase = Generator[None, object, object]


def _marked(item: pytest.Item, keyword: str) -> list[str]:
    """The kinds of finding that the test's markers give as `expect=` or `ignore=`."""
    kinds: list[str] = []
    for marker in item.iter_markers("clscope"):
        if marker.args or set(marker.kwargs) - {"expect", "ignore"}:
            raise ClscopeError("the marker `clscope` takes only `expect=` and `ignore=`")
        given = marker.kwargs.get(keyword, ())
        kinds += given.replace(",", " ").split() if isinstance(given, str) else given
    return [require_kind(kind, "the marker `clscope`") for kind in kinds]


def _matches(kind: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(kind, pattern) for pattern in patterns)


def _explained(error: ClscopeError) -> str:
    return "; ".join(filter(None, (f"clscope: {error.message}", error.hint)))


class Checker:
    """With xdist, each worker has one, and the controller's adds up their results."""

    def __init__(self, config: pytest.Config, options: str) -> None:
        self._config = config
        try:
            self._check = check_from_options(shlex.split(options))
            self._check.outputs.expanded(os.getpid()).require_writable()
            self._relay = Relay(self._check)
        except ClscopeError as error:
            raise pytest.UsageError(_explained(error)) from None
        except (click.ClickException, ValueError) as error:
            reason = error.format_message() if isinstance(error, click.ClickException) else error
            raise pytest.UsageError(f"--clscope-options: {reason}") from None
        for name in os.environ.keys() - self._relay.environment.keys():
            del os.environ[name]
        os.environ.update(self._relay.environment)
        self._total = self._check.collector().results()
        self._outside_tests: list[Results] = []
        """What was found during collection, or after the last test."""
        self._ran_tests = False
        self._set_tests_up = False
        """True even if all were then skipped, as tests that want a GPU often are."""
        self._printed_count = 0
        """The highest count in the report of a failed test. pytest hides those of the others."""

    def _add(self, results: Results) -> None:
        self._total = merge([self._total, results])

    def _debug_command(self, item: pytest.Item, finding: Finding) -> str:
        """Launch numbers change when a test runs alone, so this goes by the kernel.

        So do the numbers of processes, since pytest's own may then not use OpenCL at all.
        """
        if not finding.launch:
            return ""
        test = short_path(str(item.path)) + "".join(item.nodeid.partition("::")[1:])
        options = ["--kernel", finding.kernel, *self._check.debug_options()]
        children = sorted(item.stash[_CHILDREN])
        if finding.launch.process in children:
            options[:0] = ["--process", f"child:{children.index(finding.launch.process) + 1}"]
        program = [sys.executable, "-m", "pytest", test]
        return wording.shell_command(["clscope", "debug", *options, "--", *program])

    def _examine(self, item: pytest.Item, *, has_run: bool) -> tuple[str, bool]:
        """The report on the latest phase of the test, and whether it fails the test."""
        results = self._relay.collect()
        item.stash.setdefault(_CHILDREN, set()).update(self._relay.children)
        expected = _marked(item, "expect")
        allowed = expected + _marked(item, "ignore")
        seen = item.stash.setdefault(_SEEN, set())
        seen.update(finding.kind for finding in results.findings)
        kept = tuple(f for f in results.findings if not _matches(f.kind, allowed))
        dropped = len(results.findings) - len(kept)
        results = replace(results, findings=kept, suppressed=results.suppressed + dropped)
        self._add(results)
        lines = [line for log in results.build_failures for line in report.build_failure_lines(log)]
        shown = [variants.summed(each) for each in reports(kept)]
        for finding in shown:
            lines += report.finding_lines(finding, self._debug_command(item, finding))
        lines += [line for problem in results.problems for line in report.problem_lines(problem)]
        absent = []
        if has_run:
            absent = [kind for kind in expected if not any(fnmatchcase(s, kind) for s in seen)]
        lines += [[(f"clscope: expected {kind}, but found none", "")] for kind in absent]
        failed = absent or results.problems or any(f.severity == "error" for f in kept)
        if failed:
            self._printed_count = max([self._printed_count, *(each.count for each in shown)])
        return report.plain(lines).rstrip("\n"), bool(failed)

    def _checked(self, item: pytest.Item, phase: str) -> Phase:
        """Wraps one phase of a test. The test's own failure comes before ours."""
        outcome, own_error = None, None
        try:
            outcome = yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            own_error = error
        try:
            text, failed = self._examine(item, has_run=phase == "call" and not own_error)
        except ClscopeError as error:
            text, failed = _explained(error), not item.stash.get(_REFUSED, False)
            item.stash[_REFUSED] = True
        if failed and (own_error is None or isinstance(own_error, pytest.skip.Exception)):
            raise pytest.fail.Exception(text, pytrace=False)
        if text:
            item.add_report_section(phase, "clscope", text)
        if own_error:
            raise own_error
        return outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Phase:
        return (yield from self._checked(item, "setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Phase:
        return (yield from self._checked(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Phase:
        return (yield from self._checked(item, "teardown"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran_tests |= report.when == "call"
        self._set_tests_up = True

    def _why_unchecked(self) -> Problem | None:
        """Why the run must fail for what it did not check."""
        if self._ran_tests and not self._total.reached_device:
            return wording.NEVER_REACHED
        if self._set_tests_up and self._total.lacks_required_launch:
            return wording.NO_CHECKED_LAUNCH
        return None

    def pytest_collection_finish(self) -> None:
        self._collect_outside_tests()

    def _collect_outside_tests(self) -> None:
        try:
            results = self._relay.collect()
        except ClscopeError as error:
            pytest.exit(_explained(error), pytest.ExitCode.INTERNAL_ERROR)
        # Collection probes every global for attributes, and a `pyopencl.Program` takes each
        # for the name of a kernel. Those failed calls are not the user's.
        findings = (f for f in results.findings if f.details.get("call") != "clCreateKernel")
        results = replace(results, findings=tuple(findings))
        self._outside_tests.append(results)
        self._add(results)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if output := getattr(node, "workeroutput", {}).get("clscope"):
            total, *outside = records.from_data(list[Results], output["results"])
            self._printed_count = max(self._printed_count, output["printed_count"])
            self._add(total)
            self._outside_tests += outside

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus != pytest.ExitCode.INTERRUPTED:
            self._collect_outside_tests()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            results = records.to_data([self._total, *self._outside_tests])
            output["clscope"] = {"results": results, "printed_count": self._printed_count}
            return
        try:
            self._check.outputs.expanded(os.getpid()).write(self._total)
        except ClscopeError as error:
            pytest.exit(_explained(error), pytest.ExitCode.INTERNAL_ERROR)
        unchecked = self._why_unchecked()
        has_errors_outside = any(
            results.errors or results.problems for results in self._outside_tests
        )
        if session.exitstatus == pytest.ExitCode.OK and (unchecked or has_errors_outside):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        outside = merge([self._check.collector().results(), *self._outside_tests])
        lines = report.reports_lines(outside.findings)
        lines += [line for problem in outside.problems for line in report.problem_lines(problem)]
        if lines:
            terminalreporter.section("clscope: outside any test")
        if unchecked := self._why_unchecked():
            lines += report.problem_lines(unchecked)
        if lines or self._ran_tests:
            printed_count = max(self._printed_count, sum(f.count for f in outside.findings))
            lines += report.summary_lines(self._total, printed_count)
            terminalreporter.write(report.plain(lines))
