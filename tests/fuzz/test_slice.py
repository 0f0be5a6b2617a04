"""A seeded slice of the fuzzer. `make fuzz` runs far more."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.tools import intel_runtime, needs

from fuzz import adapter, arrays, edges, lanes
from fuzz.generator import generate
from fuzz.language import syntax as s

ROOT = Path(__file__).parent.parent.parent


def fuzz(*words):
    command = [sys.executable, "-m", "fuzz", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_clscope_and_both_oracles_agree(tmp_path):
    intel_runtime()
    run = fuzz("--kernels", 30, "--folder", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.endswith("clscope differs on 0, the oracles disagree on 0\n")
    assert "30 of 30 kernels" in run.stdout
    assert "Intel's runtime ran 0" not in run.stdout


@pytest.mark.parametrize("seed", range(16))
def test_proofs_about_arrays_hide_nothing(seed):
    assert arrays.difference(seed) is None


@pytest.mark.parametrize("seed", range(12))
def test_interior_groups_compute_what_others_do(seed):
    assert edges.difference(seed) is None


@pytest.mark.parametrize("seed", range(24))
def test_vector_code_computes_and_finds_what_scalar_code_does(seed):
    assert lanes.difference(seed) is None


def test_many_kernels_have_their_loop_over_work_items_vectorised(tmp_path, monkeypatch):
    """Otherwise the fuzzer would not test what clscope promises to LLVM."""
    monkeypatch.setenv("CLSCOPE_CACHE", str(tmp_path))
    cases = [case for case in map(generate, range(30)) if not case.bug]
    loopless = [c for c in cases if not any(isinstance(n, s.For) for n in s.walk(c.kernel))]
    count = sum(adapter.is_vectorised(case.source, case.launches[0], "none") for case in loopless)
    assert count >= len(cases) / 6


def test_a_case_depends_only_on_its_seed(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    script = (
        "from fuzz.generator import generate\nfor n in range(20): print(generate(n).describe())"
    )
    elsewhere = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    backwards = [generate(seed).describe() + "\n" for seed in reversed(range(20))]
    assert elsewhere == "".join(reversed(backwards))


def test_a_kernel_with_no_buffer_to_cut_short_is_drawn_again():
    """The first kernel that this seed draws has no pointer parameter."""
    assert all(launch.buffers for launch in generate(41866).launches)


@pytest.mark.parametrize("words", [("--forms", "quick"), ("--kernels", "0"), ("--replay", "x")])
def test_a_bad_option_is_named(words):
    run = fuzz(*words)
    assert run.returncode == 2
    assert f"argument {words[0]}: `{words[1]}` is not" in run.stderr


@pytest.mark.parametrize(("words", "count"), [(["--device", "intel"], 3), (["--spirv"], 10)])
def test_the_other_ways_in_and_out_agree(tmp_path, words, count):
    intel_runtime()
    needs("clang-15")
    run = fuzz("--kernels", count, "--no-intel", "--folder", tmp_path, *words)
    assert run.returncode == 0, run.stdout + run.stderr
    assert f"{count} of {count} kernels" in run.stdout
