"""Findings in random kernels against a model. CLSCOPE_TEST_SEEDS=N tries more than the usual."""

import os

import pytest
from support.random_kernels import Model, generate

SEEDS = range(int(os.environ.get("CLSCOPE_TEST_SEEDS", "6")))
BUGS = (
    "out-of-bounds-read",
    "out-of-bounds-write",
    "data-race",
    "data-race",
    "data-race",
    "uninitialized",
    "barrier-divergence",
)
FORMS = ({"specialise": "never", "threads": 3}, {"specialise": "always", "threads": 1})


@pytest.mark.parametrize("seed", range(2 * len(SEEDS)))
def test_a_correct_kernel_is_clean_and_computes_what_the_model_does(seed):
    kernel = generate(seed)
    for form in FORMS:
        run = kernel.run(**form)
        assert run.findings == [], kernel.source()
        assert run.arrays[3].tolist() == Model(kernel).sums, kernel.source()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("which", range(len(BUGS)), ids=BUGS)
def test_a_planted_bug_is_found_and_nothing_else(seed, which):
    bug = BUGS[which]
    kernel = generate(f"{seed} {which}", bug)
    guilty = {kernel.line_of(number) for number in Model(kernel).faults[bug]}
    if bug == "uninitialized":  # A read is harmless until its value is stored.
        guilty.add(kernel.line_of(len(kernel.statements)))
    for form in FORMS:
        run = kernel.run(**form)
        assert set(run.kinds) == {bug}, kernel.source()
        assert run.lines & guilty, kernel.source()
        assert run.lines <= guilty or bug == "barrier-divergence", kernel.source()
