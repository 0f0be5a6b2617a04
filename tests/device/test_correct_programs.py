import os
import re
import subprocess
from pathlib import Path

import pytest
from support import check, clscope, needs, pocl_runtime, vendors_folder

SOURCE = Path(__file__).with_name("hosts") / "correct.c"
SCENARIOS = re.findall(r"^SCENARIO\((\w+)\)", SOURCE.read_text(), re.MULTILINE)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_gives_right_results_and_no_finding(host, scenario):
    run = check(host("correct"), scenario)
    assert (run.returncode, run.stdout, run.findings) == (0, "", []), run.stderr


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_pocl_agrees(host, scenario, tmp_path):
    environment = os.environ | {"OCL_ICD_VENDORS": vendors_folder(tmp_path, pocl_runtime())}
    run = subprocess.run(
        [host("correct"), scenario], env=environment, capture_output=True, text=True, timeout=60
    )
    assert (run.returncode, run.stdout) == (0, "")


def test_clinfo_gets_every_answer():
    run = clscope("check", "--strict-api", "--", needs("clinfo"))
    assert run.returncode == 0, run.stderr
    assert re.search(r"Device Version +OpenCL 3.0 clscope", run.stdout)
    assert not re.search(r"error -?\d", run.stdout)
