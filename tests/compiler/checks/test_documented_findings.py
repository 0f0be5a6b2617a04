"""Each example in docs/findings.md has the fault that it is said to have, and its cure cures it."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

from clscope.results.kinds import KINDS
from clscope.settings import parse_checks

PAGE = (Path(__file__).parents[3] / "docs/findings.md").read_text()
HEAD = re.findall(r"```c\n(.*?)```", PAGE, re.S)[0]
CHECKS = parse_checks("all,numerics")
EXAMPLES = {
    kind: diff
    for title, text in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", PAGE, re.M)
    for kind, diff in zip(
        title.split(", "), re.findall(r"```diff\n(.*?)```", text, re.S), strict=False
    )
}


def kinds_without(sign, diff):
    body = "\n".join(line[1:] for line in diff.splitlines() if line[0] != sign)
    data = np.arange(16, dtype="i4")
    buffers = data, Buffer(data, writable=False), Buffer(data, readable=False), Buffer(16)
    stale = Buffer(data, released_at=tuple)
    limit = 0.05 if sign == "+" and "uint k" in body else None
    return run_kernel(
        f"{HEAD}{body}\n}}", 16, 8, *buffers, None, stale, 16, kernel_timeout=limit, checks=CHECKS
    ).kinds


@pytest.mark.parametrize("kind", EXAMPLES)
def test_example(kind):
    assert kinds_without("+", EXAMPLES[kind]) == [kind]
    assert kinds_without("-", EXAMPLES[kind]) == []


def test_every_kind_is_on_the_page():
    assert [kind for kind in KINDS if f"`{kind}`" not in PAGE] == []
    assert len(EXAMPLES) == 17
