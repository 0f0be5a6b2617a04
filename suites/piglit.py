"""piglit's OpenCL tests, from Debian's package."""

import re
from pathlib import Path

from suites.model import Job, SuiteError, Verdicts

_SECONDS = 120
_NOT_TESTS = ("cl-program-tester", "cl-interop")
_PROGRAM_FOLDERS = ("tests/cl/program", "generated_tests/cl")
_RESULT = re.compile(r'PIGLIT: \{"result": "(\w+)"')


def jobs(downloads: Path) -> list[Job]:
    root = next(Path("/usr/lib").glob("*/piglit"), None)
    if root is None:
        raise SuiteError("piglit is not installed (Debian package piglit)")
    commands = [
        (path,) for path in sorted(root.glob("bin/cl-*")) if not path.name.startswith(_NOT_TESTS)
    ] + [
        (root / "bin/cl-program-tester", path)
        for folder in _PROGRAM_FOLDERS
        for path in sorted((root / folder).rglob("*"))
        if path.suffix in (".cl", ".program_test")
    ]
    return [
        Job(str(command[-1].relative_to(root)), tuple(map(str, command)), root, _SECONDS, judge)
        for command in commands
    ]


def judge(job: Job, output: str, status: int) -> Verdicts:
    result = (_RESULT.findall(output) or ["crash"])[-1]
    return {job.name: result if result in ("pass", "skip", "crash") else "fail"}
