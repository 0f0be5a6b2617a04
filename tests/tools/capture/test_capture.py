"""`clscope capture` and `--save-repro`: a launch replays without its program."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import check, clscope, needs_module, pocl_runtime

HOST = [sys.executable, Path(__file__).with_name("capture_host.py")]
PHOTONS = Path(__file__).parents[3] / "benchmarks" / "programs" / "photons.py"


def make_project(folder):
    (folder / "lib").mkdir(parents=True)
    (folder / "lib" / "helper.h").write_text(
        '#include "../one.h"\nvoid put(global int *p, int i) { p[i] = ONE; }\n'
    )
    (folder / "one.h").write_text("#define ONE 1\n")
    return folder


@pytest.fixture(scope="module")
def repros(tmp_path_factory):
    """What the program gave, and the saved launches after a move. The program's files are gone."""
    root = tmp_path_factory.mktemp("repros")
    project = make_project(root / "project")
    original = check(*HOST, flags=["--save-repro", "saved"], cwd=project)
    (project / "saved").rename(root / "moved")
    shutil.rmtree(project)
    return original, root / "moved"


def essence(finding):
    stack = [(os.path.basename(f["file"]), f["line"], f["column"]) for f in finding["stack"]]
    return finding["kind"], finding["message"], stack, finding["work_item"], finding["count"]


def test_only_launches_with_findings_are_saved(repros):
    names = sorted(path.name for path in repros[1].iterdir())
    assert names == ["0001-shift", "0002-spill", "0003-store", "0005-decide"]


@pytest.mark.parametrize("kernel", ["shift", "spill", "store", "decide"])
def test_a_replay_gives_the_same_finding(repros, kernel):
    original, saved = repros
    wanted = [essence(each) for each in original.findings if each["kernel"] == kernel]
    replay = check(*saved.glob(f"*-{kernel}/session.toml"))
    assert wanted
    assert list(map(essence, replay.findings)) == wanted, replay.stderr


def test_captured_outputs_are_what_another_runtime_computes(tmp_path):
    pocl_runtime()
    picks = ("--kernel", "co*", "--kernel", "evens")
    run = clscope("capture", *picks, "-o", "out", "--", *HOST, cwd=make_project(tmp_path))
    assert run.returncode == 0, run.stderr
    for name, count in (("0004-evens", 32), ("0006-copy", 72)):
        replay = clscope("run", tmp_path / "out" / name / "session.toml", "--device", "pocl")
        assert f"all {count} values match" in replay.stdout, replay.stdout + replay.stderr
    assert "already exists" in clscope("capture", "-o", "out", "--", *HOST, cwd=tmp_path).stderr


def test_capturing_nothing_is_an_error(tmp_path):
    run = clscope("capture", "--launch", "99", "-o", "out", "--", *HOST, cwd=make_project(tmp_path))
    assert run.returncode == 2
    assert "no launch was captured" in run.stderr


def test_a_launch_of_mcxcl_replays_under_check_and_on_pocl(tmp_path):
    needs_module("pmcxcl")
    pocl_runtime()
    run = clscope("capture", "-o", tmp_path, "--", sys.executable, PHOTONS, 2000)
    assert run.returncode == 0, run.stderr
    (session,) = tmp_path.glob("*/session.toml")
    replay = check(session)
    assert (replay.returncode, replay.saved["launches"], replay.findings) == (0, 1, [])
    clscope("run", session, "--device", "pocl", "--save", "genergy", "-o", tmp_path)
    # Rounding sends single photons elsewhere, so only the totals agree: escaped, and launched.
    captured = np.fromfile(session.with_name("genergy.expected.bin"), "f4")
    totals = [each.reshape(-1, 2).sum(0) for each in (np.load(tmp_path / "genergy.npy"), captured)]
    assert totals[0][1] == 2000
    assert np.allclose(*totals, rtol=0.05)
