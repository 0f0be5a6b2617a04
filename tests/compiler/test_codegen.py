"""What LLVM's optimiser makes of common idioms, with the options that it is given."""

from support import clscope

SHIFT_REGISTER = """kernel void k(global uint *data, int rounds) {
    uint v[8];
    for (int k = 0; k < 8; k++) v[k] = data[k];
    for (int t = 0; t < rounds; t++) {
        uint fed = v[7] * v[3] + v[0];
        for (int k = 7; k > 0; k--) v[k] = v[k - 1];
        v[0] = fed;
    }
    data[8 + get_global_id(0)] = v[0];
}"""


def test_a_private_array_that_a_loop_shifts_lives_in_registers(tmp_path):
    (tmp_path / "k.cl").write_text(SHIFT_REGISTER)
    ir = clscope("compile", "k.cl", "--emit", "llvm-opt", cwd=tmp_path).stdout
    assert " mul " in ir
    assert "alloca" not in ir
