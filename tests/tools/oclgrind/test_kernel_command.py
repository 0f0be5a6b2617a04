"""Where `clscope oclgrind-kernel` goes its own way, and `.sim` files as sessions."""

import shutil
import subprocess
import time
import tomllib

import numpy as np
import pytest
from support import check, clscope
from support.commands import CLSCOPE
from support.oclgrind import SIMS, headlines


def simulate(folder, source, arguments, *flags, sizes="1 1 1 1 1 1"):
    (folder / "k.cl").write_text(source)
    (folder / "k.sim").write_text(f"k.cl k {sizes}\n{arguments}")
    return clscope("oclgrind-kernel", *flags, "k.sim", cwd=folder)


@pytest.mark.parametrize("command", ["oclgrind", "oclgrind-kernel"])
def test_help_version_and_plugins(command):
    usage, bare, version = (clscope(command, *words) for words in (["-h"], [], ["-v"]))
    assert (usage.returncode, bare.returncode, version.returncode) == (0, 1, 0)
    assert "--data-races" in usage.stdout == bare.stdout
    assert "Oclgrind 21.10" in version.stdout
    refused = clscope(command, "--plugins", "libmine.so", "true")
    assert refused.returncode == 1
    assert "--plugins (OCLGRIND_PLUGINS) is not supported" in refused.stderr


def test_a_partly_set_struct_in_local_memory_is_no_fault(tmp_path):
    source = """typedef struct { int used, spare; } Pair;
    kernel void k(global int *out, local Pair *shared) {
        Pair pair; pair.used = 4; shared[0] = pair;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[0] = shared[0].used;
    }"""
    run = simulate(tmp_path, source, "<size=4 noinit dump>\n<size=8 int>", "--uninitialized")
    assert (run.stderr, run.stdout) == ("", "\nArgument 'out': 4 bytes\n  out[0] = 4\n\n")


def test_uneven_groups_and_variables_at_program_scope(tmp_path):
    source = """global int total = 0x100;
    kernel void k(global uchar *out) { out[get_global_id(0)] = get_local_size(0);
                                       atomic_inc(&total); }"""
    flags = ["-g", "--build-options", "-cl-std=CL2.0"]
    run = simulate(tmp_path, source, "<size=3 noinit>", *flags, sizes="3 1 1 2 1 1")
    rows = "   1000000000000: 03 01 00 00\n   2000000000000: 02 02 01\n"
    assert run.stdout == f"\nGlobal Memory:\n\n{rows}"


def test_a_header_is_named_and_quoted(tmp_path):
    (tmp_path / "put.h").write_text("void put(global int *a) {\n  a[1] = 1;\n}\n")
    source = '#include "put.h"\nkernel void k(global int *a) { put(a); }'
    run = simulate(tmp_path, source, "<size=4 fill=0>")
    assert "\tAt line 2 (column 8) of ./put.h:\n\t  a[1] = 1;\n" in run.stderr


def test_a_trap_is_fatal_even_past_the_limit(tmp_path):
    source = "kernel void k(global int *a) {\n a[1] = 0; __builtin_trap(); }"
    run = simulate(tmp_path, source, "<size=4 fill=0>", "--max-errors", 0)
    assert headlines(run.stderr)[1] == "OCLGRIND FATAL ERROR (input.cl:2)"


def test_reports_come_while_a_kernel_hangs(tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(volatile global int *a) { a[1] = 1; while (*a); }"
    )
    (tmp_path / "k.sim").write_text("k.cl k 1 1 1 1 1 1 <size=4 fill=1>")
    log, deadline = tmp_path / "log", time.monotonic() + 60
    log.touch()
    with subprocess.Popen(
        [*CLSCOPE, "oclgrind-kernel", "--log", log, "k.sim"], cwd=tmp_path
    ) as run:
        while not log.read_text() and time.monotonic() < deadline and run.poll() is None:
            time.sleep(0.1)
        run.kill()
    assert "Invalid write of size 4" in log.read_text()


def test_dump_spir_saves_the_source_and_the_ir(tmp_path):
    clscope("oclgrind-kernel", "--dump-spir", "layout.sim", cwd=SIMS, env={"TMPDIR": tmp_path})
    files = {path.suffix: path.read_bytes() for path in tmp_path.glob("oclgrind_*")}
    assert files[".cl"] == (SIMS / "data.cl").read_bytes()
    assert b"spir_kernel void @keep" in files[".ll"]
    assert files[".bc"].startswith(b"BC\xc0\xde")

    (tmp_path / "b.bc").write_bytes(files[".bc"])
    (tmp_path / "b.sim").write_text("b.bc keep 1 1 1 1 1 1")
    refused = clscope("oclgrind-kernel", "b.sim", cwd=tmp_path)
    assert refused.returncode == 1
    assert "clscope does not run LLVM bitcode" in refused.stderr


def test_check_takes_a_sim_file_from_any_directory():
    run = check(SIMS / "rights.sim")
    assert run.kinds == ["read-only-write", "write-only-read"]
    assert {finding["stack"][0]["file"] for finding in run.findings} == {str(SIMS / "faults.cl")}


@pytest.mark.parametrize("name", ["shapes", "ranges_of_each_type", "values_of_each_type"])
def test_a_converted_file_gives_the_same_buffers(name, tmp_path):
    for file in (f"{name}.sim", "data.cl"):
        shutil.copy(SIMS / file, tmp_path)
    for words in (["new", f"{name}.sim"], ["run", f"{name}.toml", "-o", "out"]):
        run = clscope(*words, cwd=tmp_path)
        assert run.returncode == 0, run.stderr
    rows = clscope("oclgrind-kernel", "-g", f"{name}.sim", cwd=tmp_path).stdout
    buffers = {}
    for row in rows.partition("Global Memory:\n\n")[2].splitlines():
        buffers[row[:4]] = buffers.get(row[:4], b"") + bytes.fromhex(row[17:])
    saved = [np.load(path).tobytes() for path in (tmp_path / "out").rglob("*.npy")]
    assert len(saved) >= 2
    assert set(saved) <= set(buffers.values())


def test_build_options_and_headers_reach_a_session(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "size.h").write_text("#define AT (N + 1)\n")
    source = '#include "size.h"\nkernel void k(global int *a) { a[AT] = 1; }'
    (tmp_path / "sub" / "k.cl").write_text(source)
    (tmp_path / "sub" / "k.sim").write_text("sub/k.cl k 1 1 1 1 1 1\n<size=8 fill=0>\n")
    unbuilt = clscope("check", "sub/k.sim", cwd=tmp_path)
    assert unbuilt.returncode == 2
    assert "--build-options" in unbuilt.stderr
    run = check("sub/k.sim", flags=["--build-options", "-DN=1"], cwd=tmp_path)
    assert run.kinds == ["out-of-bounds-write"]
    clscope("new", "sub/k.sim", "--build-options", "-DN=0", cwd=tmp_path)
    assert "-DN=0" in tomllib.loads((tmp_path / "sub" / "k.toml").read_text())["options"]
    assert check(tmp_path / "sub" / "k.toml").returncode == 0
