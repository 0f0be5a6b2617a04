import os
import re
import subprocess
from pathlib import Path

import pytest
from support import check, clscope, needs, pocl_runtime, vendors_folder

SOURCE = Path(__file__).with_name("hosts") / "correct.c"
SCENARIOS = re.findall(r"^SCENARIO\((\w+)\)", SOURCE.read_text(), re.MULTILINE)
ONLY_WITH_SHARED_MEMORY = {
    "host_pointers": ["unmapped-access"],
    "a_launch_starts_with_no_further_call": ["use-while-mapped"],
}
# PoCL crashes on filling a 1-D buffer image, and lacks the features of the others.
BEYOND_POCL = {
    "images_of_every_type",
    "srgb_writes_come_with_their_extension",
    "sub_groups_make_independent_progress",
    "the_suggested_local_size_is_the_one_that_a_launch_gets",
    "uneven_groups_and_sub_groups",
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_gives_right_results_and_no_finding(host, scenario):
    run = check(host("correct"), scenario)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
    assert run.kinds == ONLY_WITH_SHARED_MEMORY.get(scenario, []), run.stderr


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name not in BEYOND_POCL])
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
