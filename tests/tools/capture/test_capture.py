"""`clscope capture` and `--save-repro`: a launch replays without its program."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import check, clscope, needs_module, pocl_runtime
from support.debugging import debug
from support.sessions import ADD_SESSION, write_session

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


FOR_ONE_DEVICE = '''\
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
source = """
#ifdef __NV_CL_C_VERSION
kernel void k(volatile global int *p) {
    int i = get_global_id(0);
    p[i] = i;
    p[i + 1] = p[i ^ 1];
}
#endif
"""
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(32, np.int32))
cl.Program(context, source).build().k(cl.CommandQueue(context), (32,), (32,), data).wait()
'''


@pytest.mark.parametrize("device", ["nvidia", "saved.json:H200"])
def test_a_replay_is_on_the_same_device_and_in_lock_step(tmp_path, device):
    saved = {"name": "H200", "platform": "NVIDIA CUDA", "kind": "gpu", "version": "OpenCL 3.0"}
    (tmp_path / "saved.json").write_text(json.dumps({"format": 1, "devices": [saved]}))
    (tmp_path / "host.py").write_text(FOR_ONE_DEVICE)
    flags = ["--imitate", device, "--warp", 32, "--device-limits", "local-memory=1K"]
    original = check(sys.executable, "host.py", flags=[*flags, "--save-repro", "."], cwd=tmp_path)
    assert original.kinds == ["out-of-bounds-write"]
    (tmp_path / "saved.json").unlink()
    session = (tmp_path / "0001-k").rename(tmp_path / "moved") / "session.toml"
    assert "format = 2" in session.read_text() and "local-memory=1K" in session.read_text()
    assert list(map(essence, check(session).findings)) == list(map(essence, original.findings))
    ran = clscope("run", session)
    assert "outputs as expected" in ran.stdout and "data-race" not in ran.stderr
    (stopped,) = debug([session], "run")
    assert "error[out-of-bounds-write]" in stopped and "data-race" not in stopped
    assert clscope("profile", session).returncode == 0
    assert "data-race" in check(session, flags=["--warp", 2]).kinds


def test_a_capture_for_no_particular_device_keeps_the_first_format(repros):
    assert "\nformat = 1\n" in (repros[1] / "0001-shift" / "session.toml").read_text()


@pytest.mark.parametrize("line", ["warp = 3", 'imitate = "absent"', 'device-limits = "speed=1"'])
def test_a_bad_device_in_a_session_is_refused_at_its_line(tmp_path, line):
    run = clscope("check", write_session(tmp_path, f"{line}\n{ADD_SESSION}"))
    assert run.returncode == 2 and f"session.toml:1: {line.split()[0]}: " in run.stderr
