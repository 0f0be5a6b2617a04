"""Kernels that hold many examples, each with a comment that says what must be found on its line."""

import re


def expected_of(source):
    """For a line that ends in a comment such as `// warning`, its number and those words."""
    comments = (re.search(r"// (.*)", line) for line in source.splitlines())
    return {number: found[1] for number, found in enumerate(comments, 1) if found}


def found_in(run, describe):
    """The same for a run's findings, of which a line may have only one."""
    pairs = sorted({(finding.stack[0].line, describe(finding)) for finding in run.findings})
    assert len(pairs) == len(dict(pairs)), pairs
    return dict(pairs)
