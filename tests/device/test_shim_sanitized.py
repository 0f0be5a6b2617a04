"""The shim under AddressSanitizer, linked straight into the program, with no loader."""

from pathlib import Path

import pytest
from support import build_c_host, check

from clscope.native import shim_build

HOSTS = Path(__file__).with_name("hosts")


@pytest.mark.parametrize(
    ("program", "scenarios"),
    [
        ("correct", ["rectangles", "callbacks", "host_pointers", "more_calls_than_the_ring_holds"]),
        ("lifetimes", ["forks"]),
        ("repeated", ["transfers", "events", "retains_and_releases"]),
    ],
)
def test_no_memory_errors(tmp_path, program, scenarios):
    for name, text in shim_build.generated_files().items():
        (tmp_path / name).write_text(text)
    sources = [tmp_path / "entries.c", *shim_build.SOURCE_FOLDER.glob("*.c")]
    includes = [f"-I{tmp_path}", f"-I{shim_build.SOURCE_FOLDER}"]
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags = [*sources, *includes, *shim_build.FLAGS, *sanitizers]
    host = build_c_host(HOSTS / f"{program}.c", tmp_path, *flags)
    for scenario in scenarios:
        run = check(host, scenario, env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert run.returncode == 0, run.stdout + run.stderr
