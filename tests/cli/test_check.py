import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import CLSCOPE, build_c_host, check, clscope, needs
from support.scripted import HOST_SOURCE, KERNELS, line_of

EXAMPLE = Path(__file__).parents[2] / "examples" / "smooth"
SUMMARY = "(checked: memory, races, uninitialized, barriers, values, api, host)"


def test_a_clean_program_keeps_its_input_and_output(scripted_host):
    run = check(*scripted_host, "echo", "clean", "say", "--json", input="typed\n")
    assert (run.returncode, run.stdout) == (0, "typed\n--json\n")
    assert run.stderr == f"clscope: no errors in 1 launch of 1 kernel {SUMMARY}\n"
    assert (run.saved["format"], run.saved["launches"], run.findings) == (1, 1, [])


def test_a_fault_is_reported_once_with_its_count_and_lowest_work_item(scripted_host):
    command = [*scripted_host, "clean", "overrun", "overrun"]
    run = check(*command, cwd=KERNELS.parent)
    (finding,) = run.findings
    assert run.returncode == 1
    assert (finding["kind"], finding["count"]) == ("out-of-bounds-write", 6)
    assert run.stderr.count("error[") == 1
    for expected in (
        f"--> scripted.cl:{line_of('data[i + 3]')}:",
        "|                  ^^^^^^^^^^^ data[64]",
        "work-item (61), group (0), in launch 2 of overrun <global 64, local 64>",
        f"created at scripted_host.c:{line_of('cl_mem data', HOST_SOURCE)}",
        "seen 6 times",
        f"help: clscope debug --launch 2 -- {shlex.join(command)}   stops here",
    ):
        assert expected in run.stderr
    assert run.stderr.endswith(f"clscope: 1 error in 3 launches of 2 kernels {SUMMARY}\n")


@pytest.mark.parametrize("host", ["c", "python"])
def test_the_example_has_two_bugs_and_none_once_they_are_cured(tmp_path, host):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    in_c = host == "c"
    command = (
        [build_c_host(tmp_path / "smooth.c", tmp_path)] if in_c else [sys.executable, "smooth.py"]
    )
    run = check(*command, cwd=tmp_path, env={"PYOPENCL_CTX": "another vendor"})
    assert (run.returncode, run.stdout) == (1, "smoothed[100] = 100.0\n")
    assert run.kinds == ["data-race", "out-of-bounds-read"] and "--> smooth.cl:5:12" in run.stderr
    source = tmp_path / "smooth.cl"
    cured = source.read_text().replace("0, count)", "0, count - 1)").replace("_GLOBAL_", "_LOCAL_")
    source.write_text(cured)
    assert check(*command, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("steps", "flags", "status"),
    [
        ("overrun exit 7", "", 7),
        ("overrun abort", "", 134),
        ("overrun", "--error-exitcode 42", 42),
        ("overrun", "--error-exitcode 0", 0),
        ("bad-call", "", 0),
        ("bad-call", "--strict-api", 1),
        ("clean", "--leaks", 0),
    ],
)
def test_exit_status(scripted_host, steps, flags, status):
    run = check(*scripted_host, *steps.split(), flags=flags.split())
    assert run.returncode == status and run.findings


def test_a_program_that_never_reaches_the_device_does_not_pass():
    run = check("true")
    assert run.returncode == 2 and "never reached" in run.stderr and "no errors" not in run.stderr
    assert check("sh", "-c", "exit 5").returncode == 5


@pytest.mark.parametrize("flags", ["--kernel under*", "--launch 2"])
def test_launches_that_are_not_picked_run_unchecked(scripted_host, flags):
    run = check(*scripted_host, "race", "underrun", "race", flags=flags.split())
    assert run.kinds == ["out-of-bounds-read"] and run.saved["launches"] == 3
    assert f"1 error in 1 launch of 1 kernel {SUMMARY}; 2 launches ran unchecked" in run.stderr


def test_checks_can_be_chosen(scripted_host):
    run = check(*scripted_host, "race", "overrun", flags=["--checks", "memory", "--threads", "1"])
    assert run.kinds == ["out-of-bounds-write"]
    assert "--launch 2 --checks memory -- " in run.stderr and "(checked: memory)" in run.stderr


def test_uniform_writes_are_races_only_when_asked(scripted_host):
    assert check(*scripted_host, "same_value").kinds == []
    assert check(*scripted_host, "same_value", flags=["--uniform-writes"]).kinds == ["data-race"]


def test_findings_past_the_limit_are_counted(scripted_host):
    run = check(*scripted_host, "overrun", "underrun", "race", flags=["--max-findings", "1"])
    assert run.kinds == ["out-of-bounds-write"]
    assert "2 more findings not shown" in run.stderr and "3 errors in" in run.stderr


def test_the_program_goes_no_further_than_its_first_error(scripted_host):
    steps = ["bad-call", "accepted", "say", "before", "overrun", "say", "after"]
    run = check(*scripted_host, *steps, flags=["--exit-on-first-error"])
    assert (run.returncode, run.stdout) == (1, "before\n")
    assert run.kinds == ["api-error", "out-of-bounds-write"]


def test_a_failed_build_is_shown_though_the_program_prints_no_log(scripted_host):
    run = check(*scripted_host, flags=["--build-options", "-DBROKEN"])
    assert run.returncode == 9 and "1 build failed" in run.stderr
    assert re.search(rf"scripted.cl:{line_of('undeclared')}:\d+: error: .*undeclared", run.stderr)


def test_a_launch_that_times_out_shows_where_it_was(scripted_host):
    run = check(*scripted_host, "forever", flags=["--kernel-timeout", "0.2"])
    assert run.returncode != 0 and run.kinds == ["timeout"]
    assert run.findings[0]["stack"][0]["line"] == line_of("while")


def test_reports_go_to_a_log_named_after_the_process(scripted_host, tmp_path):
    run = check(*scripted_host, "pid", "overrun", flags=["--log-file", tmp_path / "%p.100%%"])
    assert (run.returncode, run.stderr) == (1, "")
    log = (tmp_path / f"{run.stdout.strip()}.100%").read_text()
    assert "error[out-of-bounds-write]" in log and SUMMARY in log


def test_a_log_on_stdout_keeps_the_programs_output(scripted_host, tmp_path):
    with (tmp_path / "out").open("w") as out:
        program = [*scripted_host, "clean", "say", "mine"]
        command = [*CLSCOPE, "check", "--log-file", "/dev/stdout", *program]
        subprocess.run(command, stdout=out, check=True)
    assert (tmp_path / "out").read_text().startswith("mine\nclscope: no errors")


def test_child_processes_are_checked_even_if_left_behind(scripted_host):
    host = shlex.join(scripted_host)
    script = f"{host} overrun; ({host} say up overrun underrun &) | head -1"
    run = check("sh", "-c", script)
    assert run.saved["launches"] == 3
    assert [finding["count"] for finding in run.findings] == [6, 1]
    assert run.findings[0]["stack"][0]["file"] == str(KERNELS)


def test_source_is_found_under_a_source_dir(scripted_host, tmp_path):
    options = {"input": KERNELS.read_text(), "cwd": tmp_path}
    command = [scripted_host[0], "/dev/stdin", "overrun"]
    run = check(*command, flags=["--source-dir", KERNELS.parent], **options)
    assert run.findings[0]["stack"][0]["file"] == str(KERNELS)


def test_source_is_found_beside_the_program(tmp_path):
    run = check(sys.executable, EXAMPLE / "smooth.py", cwd=tmp_path)
    assert run.findings[0]["stack"][0]["file"] == str(EXAMPLE / "smooth.cl")


def test_generated_suppressions_and_comments_make_a_run_pass(scripted_host, tmp_path):
    file = tmp_path / "known.toml"
    check(*scripted_host, "race", "overrun", flags=["--gen-suppressions", file])
    run = check(*scripted_host, "race", "accepted", flags=["--suppressions", file], cwd=tmp_path)
    assert (run.returncode, run.findings) == (0, [])
    assert "2 findings suppressed" in run.stderr
    assert "unused suppression: known.toml, entry 2 (kind out-of-bounds-write" in run.stderr


def test_a_project_can_ask_for_sarif_and_html(scripted_host, tmp_path):
    (tmp_path / "clscope.toml").write_text('sarif = "f.sarif"\nhtml = "f.html"\nerror-exitcode = 3')
    assert check(*scripted_host, "race", cwd=tmp_path).returncode == 3
    (result,) = json.loads((tmp_path / "f.sarif").read_text())["runs"][0]["results"]
    places = [result["locations"][0], result["relatedLocations"][0]]
    lines = {place["physicalLocation"]["region"]["startLine"] for place in places}
    assert lines == {line_of("shared = 7"), line_of("shared = 8")}
    assert "error[data-race]" in (tmp_path / "f.html").read_text()


def test_a_clean_run_imports_nothing_heavy(scripted_host):
    command = [sys.executable, "-X", "importtime", *CLSCOPE[1:], "check", *scripted_host, "clean"]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert "clscope.launcher.pool" in imported and "no errors" in imported
    assert not re.findall(r"\| +(rich|numpy|jinja2|elftools)$", imported, re.MULTILINE)


def test_ranks_of_a_real_mpi_job_are_merged(scripted_host, tmp_path):
    mpirun = [needs("mpirun"), "--oversubscribe", "--bind-to", "none", "-n", "3"]
    mpirun += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    script = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && kernel=clean || kernel=overrun; exec "$@" $kernel'
    flags = ["--error-exitcode", "0", "--json", "out.%r.json"]
    command = [*mpirun, *CLSCOPE, "check", *flags, "--", "sh", "-c", script, "sh", *scripted_host]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True, timeout=120)
    run = clscope("report", *(f"out.{rank}.json" for rank in range(3)), cwd=tmp_path)
    assert run.returncode == 1 and run.stdout.count("error[") == 1
    assert "seen 6 times in this run, on ranks 0, 2" in run.stdout


@pytest.mark.parametrize("env", [{"PMI_RANK": 5, "SLURM_PROCID": 0}, {"SLURM_PROCID": 5}])
def test_the_rank_comes_from_mpich_or_slurm(tmp_path, env):
    clscope("check", "--json", tmp_path / "%r.json", "true", env=env)
    assert json.loads((tmp_path / "5.json").read_text())["ranks"] == [5]


def test_doctor_runs_a_kernel_and_names_what_is_missing(tmp_path):
    needs("cc")
    (tmp_path / "gone.icd").write_text("libgone.so\n")
    run = clscope("doctor", env={"PATH": tmp_path, "OCL_ICD_VENDORS": tmp_path})
    verdicts = {subject: word for word, subject in re.findall(r"^(\w+) +(\w+)", run.stdout, re.M)}
    assert run.returncode == 0, run.stdout
    assert [verdicts[subject] for subject in ("toolchain", "device", "loader")] == ["ok"] * 3
    assert verdicts["gdb"] == "absent" and "libgone.so, which cannot be used" in run.stdout
