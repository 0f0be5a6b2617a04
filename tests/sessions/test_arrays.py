"""`clscope.run_kernel`."""

import numpy as np
import pytest
from support.sessions import ADD

import clscope

ONES = np.ones(8, np.float32)


def test_arrays_come_back_in_their_own_shape_and_the_given_ones_stay():
    a, c = np.arange(8, dtype="f4").reshape(2, 4).T, np.zeros((4, 2), "f4")
    run = clscope.run_kernel(ADD, 8, [a, ONES, c, 8], local_size=4)
    assert run.passed
    assert np.array_equal(run["c"], a + 1)
    assert not c.any()


def test_a_finding_names_the_line_of_the_call(tmp_path):
    (tmp_path / "add.cl").write_text(ADD)
    unset = np.ma.masked_equal(np.arange(4, dtype="i4"), 2)
    source = "kernel void k(global int *x) { if (x[get_global_id(0)]) x[get_global_id(0)] = 0; }"
    (finding,) = clscope.run_kernel(source, 4, [unset]).findings
    assert finding.work_item.global_id == (2,)
    arguments = {"a": ONES, "b": ONES[:7].copy(), "c": ONES.copy(), "n": 8}
    run = clscope.run_kernel(tmp_path / "add.cl", 8, arguments)
    (finding,) = run.findings
    assert (finding.kind, finding.stack[0].file) == ("out-of-bounds-read", str(tmp_path / "add.cl"))
    assert "run = clscope.run_kernel(" in finding.launch.host_stack[0].text
    assert "out-of-bounds-read" in run._repr_html_()


def test_structs_vectors_images_and_aliases():
    source = """
    typedef struct { char tag; float3 at; } Body;
    kernel void k(global Body *b, Body by, global float3 *v, global float3 *same, local int *t,
                  read_only image2d_t image, sampler_t s) {
        b[1].at += by.at;
        t[1] = v == same;
        v[0] = read_imagef(image, s, (int2)(1, 0)).xyz * t[1];
    }"""
    bodies = np.ones(2, [("at", "f4", 3), ("tag", "i1")])
    vectors, image = np.zeros((2, 3), "f4"), np.arange(16, dtype="f4").reshape(2, 2, 4)
    run = clscope.run_kernel(
        source, 1, [bodies, {"at": [1, 2, 3]}, vectors, vectors, 2, image, None]
    )
    assert run.passed, run
    assert run["b"]["at"].tolist() == [[1, 1, 1], [2, 3, 4]]
    assert run["same"].tolist() == [[4, 5, 6], [0, 0, 0]]


@pytest.mark.parametrize(
    ("size", "arguments", "cause"),
    [
        (8, [ONES], "takes 4 arguments"),
        (8, [np.ones(8), ONES, ONES, 8], "found an array of float64"),
        (8, [[1.0], ONES, ONES, 8], "expected a numpy array"),
        (8, [ONES[1:], ONES, ONES, 8], "partly overlap"),
        (8, [ONES, ONES, ONES, 0.5], "found 0.5"),
        (8.5, [], "one to three integers"),
    ],
)
def test_a_wrong_call_is_refused(size, arguments, cause):
    with pytest.raises(clscope.ClscopeError, match=cause):
        clscope.run_kernel(ADD, size, arguments)


def test_a_failure_of_the_device_is_raised_with_its_cause():
    source = "kernel void k(global int *x) { int a[1L << 34]; a[x[0]] = 1; x[0] = a[x[1]]; }"
    with pytest.raises(clscope.ClscopeError, match="bytes of private memory") as raised:
        clscope.run_kernel(source, 4, [np.zeros(4, "i4")])
    assert "in a buffer" in raised.value.hint
