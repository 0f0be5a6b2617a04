"""`clscope new` and `clscope run`, and sessions under `clscope check`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import check, clscope, intel_runtime, pocl_runtime, vendors_folder
from support.sessions import ADD, ADD_SESSION, write_session

EVERY_KIND = """
typedef struct { char tag; float3 at; union { int i; float f; }; } Body;
kernel void move(global Body *bodies, Body by, float4 scale, local float *scratch, uint count) {
    scratch[get_local_id(0)] = scale.y;
    if (get_global_id(0) < count) bodies[get_global_id(0)].at += by.at * scratch[get_local_id(0)];
}
__attribute__((reqd_work_group_size(4, 2, 1)))
kernel void copy(read_only image2d_t from, write_only image2d_t to, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, at));
}
"""


def test_a_new_session_runs_as_it_is(tmp_path):
    (tmp_path / "k.cl").write_text(EVERY_KIND)
    assert clscope("new", "k.cl", "-o", "sessions", cwd=tmp_path).returncode == 0
    run = clscope("run", "sessions/k.toml", "--save", "from.png", "--save", "to.png", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert "no errors in 2 launches" in run.stderr
    given, copied = (np.asarray(Image.open(tmp_path / f"copy/{n}.png")) for n in ("from", "to"))
    assert given.std() > 50
    assert np.array_equal(given, copied)


def test_saved_structs_can_be_expected_in_every_format(tmp_path):
    (tmp_path / "k.cl").write_text(EVERY_KIND)
    clscope("new", "k.cl", "-k", "move", "--global", "64", cwd=tmp_path)
    files = [f"bodies.{suffix}" for suffix in ("npy", "csv", "bin")]
    clscope("run", "k.toml", *(f"--save={file}" for file in files), cwd=tmp_path)
    assert np.load(tmp_path / "bodies.npy")["at"][63, :3].tolist() == [1, 1, 1]
    text = (tmp_path / "k.toml").read_text()
    for file in files:
        (tmp_path / "k.toml").write_text(f'{text}[configurations.move.expected]\nbodies = "{file}"')
        assert "all 320 values match" in clscope("run", "k.toml", cwd=tmp_path).stdout


def test_new_fits_the_language_and_the_local_size_to_the_kernel(tmp_path):
    (tmp_path / "k.cl").write_text("""
        #define TILE 16
        kernel void k(global int *out) {
            local int tile[TILE][TILE + 1];
            tile[get_local_id(1)][get_local_id(0)] = work_group_reduce_add(1);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(1) * 256 + get_global_id(0)] = tile[TILE - 1][TILE - 1];
        }""")
    assert clscope("new", tmp_path / "k.cl").returncode == 0
    assert check(tmp_path / "k.toml").returncode == 0


def test_new_overwrites_only_when_asked(tmp_path):
    (tmp_path / "k.cl").write_text(ADD)
    (tmp_path / "k.toml").write_text("mine")
    assert "already exists" in clscope("new", tmp_path / "k.cl").stderr
    assert (tmp_path / "k.toml").read_text() == "mine"
    assert clscope("new", tmp_path / "k.cl", "-f").returncode == 0


def test_new_starts_from_the_program_beside_a_code_builder_session(tmp_path):
    (tmp_path / "old.cbsession").write_text("<Session/>")
    assert "no program.cl is beside it" in clscope("new", tmp_path / "old.cbsession").stderr
    (tmp_path / "program.cl").write_text(ADD)
    assert "unpublished" in clscope("new", tmp_path / "old.cbsession").stderr
    assert 'source = "program.cl"' in (tmp_path / "old.toml").read_text()


def test_run_says_how_many_differ_the_worst_and_where(tmp_path):
    wanted = np.arange(64) / 2 + 2
    wanted[[5, 40]] += 1, 9
    wanted[7] *= 1 + 1e-6
    np.save(tmp_path / "c.npy", wanted)
    text = ADD_SESSION.replace("{ range = { start = 2, step = 0.5 } }", '"c.npy"')
    no_runtime = {"OCL_ICD_VENDORS": vendors_folder(tmp_path / "none")}
    run = clscope("run", write_session(tmp_path, text), "-o", tmp_path / "out", env=no_runtime)
    assert run.returncode == 1
    assert "2 of 64 values differ" in run.stdout
    assert "worst: c[40] is 22.0, expected 31.0" in run.stdout
    assert "first: c[5]" in run.stdout
    assert np.array_equal(np.load(tmp_path / "out" / "c.npy"), np.arange(64) / 2 + 2)
    assert (
        "already exists" in clscope("run", tmp_path / "session.toml", "-o", tmp_path / "out").stderr
    )


def run_one(folder, source, variable, arguments, expected):
    text = f"""format = 1
        source = "kernel.cl"
        variables.out = {variable}
        [configurations.only]
        kernel = "k"
        global = 1
        arguments = {arguments}
        expected.out = {expected}"""
    return clscope("run", write_session(folder, text, source))


def test_formulas_divide_as_the_kernel_does(tmp_path):
    formulas = [f"{a} {sign} {b}" for a in (7, -7) for b in (2, -2) for sign in "/%"]
    parameters = "".join(f", int p{n}" for n in range(len(formulas)))
    body = "".join(f"out[{n}] = p{n} - ({text});" for n, text in enumerate(formulas))
    arguments = ", ".join(f'p{n} = "{text}"' for n, text in enumerate(formulas))
    source = f"kernel void k(global int *out{parameters}) {{ {body} }}"
    run = run_one(tmp_path, source, "{ count = 8 }", f"{{ {arguments} }}", "{ fill = 0 }")
    assert "outputs as expected" in run.stdout, run.stdout + run.stderr


def test_a_difference_in_an_array_of_vectors_is_named_by_its_indices(tmp_path):
    source = "typedef float8 Pair[2]; kernel void k(global Pair *out) { out[0][1].s6 = 5; }"
    run = run_one(tmp_path, source, "{ count = 1, fill = 0 }", "{}", "{ fill = 0 }")
    assert "out[0][1][6] is 5.0" in run.stdout, run.stdout + run.stderr


@pytest.mark.parametrize("device", ["clscope", "pocl", "intel"])
def test_the_example_with_two_launches_gives_its_sum(device):
    if find_runtime := {"pocl": pocl_runtime, "intel": intel_runtime}.get(device):
        find_runtime()
    example = Path(__file__).parents[2] / "examples" / "sessions" / "sum.toml"
    run = clscope("run", example, "--device", device)
    assert (run.returncode, "outputs as expected" in run.stdout) == (0, True), run.stderr


def test_check_points_at_the_kernel_and_the_session(tmp_path):
    path = write_session(tmp_path, ADD_SESSION.replace("c = { count = 64 }", "c = { count = 63 }"))
    (finding,) = check(path, "-c", "add").findings
    assert finding["kind"] == "out-of-bounds-write"

    def places(stack):
        return [(frame["file"], frame["line"]) for frame in stack]

    assert places(finding["stack"]) == [(str(tmp_path / "kernel.cl"), 5)]
    assert places(finding["object"]["created_at"]) == [(str(path), 7)]
    assert places(finding["launch"]["host_stack"]) == [(str(path), 9)]


def test_a_session_of_format_1_still_runs(tmp_path):
    stored = shutil.copytree(Path(__file__).with_name("stored"), tmp_path / "a folder")
    run = clscope("run", stored / "session-1.toml")
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("outputs as expected") == 2
