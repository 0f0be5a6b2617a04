"""PyOpenCL's tests, from the source package of the installed version."""

import importlib.metadata
import re
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

from suites.model import Job, SuiteError, Verdicts

_SECONDS = 3600
_PYTEST = (sys.executable, "-m", "pytest", "-v", "--color=no", "-p", "no:cacheprovider")
_LINE = re.compile(r"^(\w+\.py::.*?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", re.M)
_DEVICE = re.compile(r"<(context factory for <)?pyopencl\.\w+ '.*?'( at 0x\w+)?>+")
_VERDICTS = {"PASSED": "pass", "XPASS": "pass", "SKIPPED": "skip", "XFAIL": "skip"}
_RAN_TO_THE_END = (0, 1)


def jobs(downloads: Path) -> list[Job]:
    folder = _test_folder(downloads)
    return [
        Job(path.name, (*_PYTEST, path.name), folder, _SECONDS, judge, narrow)
        for path in sorted(folder.glob("test_*.py"))
    ]


def judge(job: Job, output: str, status: int) -> Verdicts:
    """The device's name is taken out of each test's, so that two devices' results compare."""
    verdicts = {
        _DEVICE.sub("device", name): _VERDICTS.get(word, "fail")
        for name, word in _LINE.findall(output)
    }
    return verdicts if status in _RAN_TO_THE_END and verdicts else verdicts | {job.name: "crash"}


def narrow(job: Job, tests: list[str]) -> Job:
    functions = sorted({test.partition("[")[0] for test in tests})
    return replace(job, command=(*_PYTEST, *functions))


def _test_folder(downloads: Path) -> Path:
    """Only the tests are unpacked, so that they import the installed package."""
    version = importlib.metadata.version("pyopencl")
    name = f"pyopencl-{version}"
    archive, folder = downloads / f"{name}.tar.gz", downloads / name / "test"
    if not archive.exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        source = ["--no-binary", "pyopencl", "--dest", str(downloads), f"pyopencl=={version}"]
        if subprocess.run([*download, *source]).returncode:
            raise SuiteError(f"pip could not fetch PyOpenCL's source; put it at {archive}")
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive) as members:
        for member in members:
            path = Path(member.name)
            if path.parent == Path(name, "test") and (contents := members.extractfile(member)):
                (folder / path.name).write_bytes(contents.read())
    (folder / "pytest.ini").write_text("[pytest]\nmarkers = bitonic\n")
    return folder
