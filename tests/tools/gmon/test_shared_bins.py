"""Histogram bins that span two functions, or may have overflowed."""

import pytest
from support import needs
from support.binaries import cross_compile, gmon_bytes, link, run, symbols

from clscope.binary.sources import SourceFinder
from clscope.tools.gmon.build import Detail, build
from clscope.tools.gmon.program import ProfiledProgram

MAIN = ".p2align 4\n.globl main\nmain: call first\ncall second\nret\n"
PUSHES = "push %rax\n" * 8


def program_of(folder, first, second):
    """`first` starts on a bin's edge, and `second` follows it with no gap."""
    (folder / "main.s").write_text(
        f".globl first, second\n.p2align 4\nfirst: {first}\nsecond: {second}\n{MAIN}"
    )
    app = link(folder / "app", cross_compile("x86_64-linux-gnu", folder / "main.s"))
    assert symbols(app)["second"] % 4
    return app


def profile_of(app, *runs):
    """Each run is its samples by the label and offset where they really were, and its calls."""
    at, files = symbols(app), []
    for number, (samples, calls) in enumerate(runs):
        by_address = {at[label] + offset: count for (label, offset), count in samples.items()}
        arcs = [(at["main"] + 5, at[name], count) for name, count in calls.items()]
        files.append(app.with_name(f"gmon.out.{number}"))
        files[-1].write_bytes(gmon_bytes(app, by_address, arcs))
    return build(ProfiledProgram(app), files, SourceFinder(app), Detail())


def sampled(profile):
    return {function.name: function.samples for function in profile.functions if function.samples}


@pytest.mark.parametrize(
    ("first", "second", "samples", "calls"),
    [
        pytest.param(
            "push %rax\njmp *0(%rip)",
            PUSHES + "ret",
            {("second", 0): 50},
            {"first": 999},
            id="only the tail of an instruction",
        ),
        pytest.param(
            "pop %rax\npop %rax\npop %rax\nret\nnop\nnop\nnop",
            PUSHES + "ret",
            {("second", 0): 50, ("first", 0): 9},
            {"first": 999},
            id="only padding",
        ),
        pytest.param(
            PUSHES + "pop %rax\npop %rax\nret",
            PUSHES + "ret",
            {("second", 0): 50},
            {"first": 1, "second": 10**8},
            id="the entry of a function that is often called",
        ),
        pytest.param(
            PUSHES + "ret",
            PUSHES + "ret",
            {("first", 8): 50},
            {"first": 10**8, "second": 1},
            id="the return of a function that is often called",
        ),
        pytest.param(
            PUSHES + "jmp first",
            PUSHES + "ret",
            {("first", 8): 50, ("first", 2): 20},
            {"first": 1, "second": 1000},
            id="a loop at the end of a function that is called once",
        ),
        pytest.param(
            PUSHES + "jne first\npop %rax\npop %rax\npop %rax\npop %rax\nret",
            PUSHES + "ret",
            {("second", 0): 50, ("second", 2): 5, ("first", 2): 900},
            {},
            id="the cold end of a hot function",
        ),
    ],
)
def test_samples_go_to_the_function_that_had_them(tmp_path, first, second, samples, calls):
    profile = profile_of(program_of(tmp_path, first, second), (samples, calls))
    assert sampled(profile) == {
        name: sum(count for (label, _), count in samples.items() if label == name)
        for name, _ in samples
    }
    for function in profile.functions:
        assert sum(each.samples for each in function.instructions) == function.samples


def test_each_rank_is_judged_by_its_own_calls(tmp_path):
    app = program_of(tmp_path, PUSHES + "ret", PUSHES + "ret")
    profile = profile_of(
        app, ({("first", 8): 30}, {"first": 10**8}), ({("second", 0): 70}, {"second": 10**8})
    )
    assert sampled(profile) == {"first": 30, "second": 70}


def test_functions_that_never_ran_get_no_time_in_a_real_run(tmp_path):
    """The busy functions start at each offset in a bin, just after one that is never called.

    Each is a slow instruction and a return, so nearly all of its samples are at the return, which
    shares a bin with the next idle function.
    """
    functions = "".join(
        f".p2align 4\n.globl idle{n}, busy{n}, after{n}\nidle{n}: {'cld;' * n} ret\n"
        f"busy{n}: push %rbp; mov %rsp,%rbp; call mcount@PLT; pop %rbp; xchg %eax,(%rdi); ret\n"
        f"after{n}: cld; cld; cld; ret\n"
        for n in range(4)
    )
    (tmp_path / "busy.s").write_text(functions + '.section .note.GNU-stack,""\n')
    (tmp_path / "app.c").write_text(
        "void busy0(int *), busy1(int *), busy2(int *), busy3(int *);\nint x;\nint main() {\n"
        "for (int i = 0; i < 5000000; i++) { busy0(&x); busy1(&x); busy2(&x); busy3(&x); } }\n"
    )
    run(needs("cc"), "-pg", "app.c", "busy.s", "-o", "app", cwd=tmp_path)
    run("./app", cwd=tmp_path)
    app = tmp_path / "app"
    profile = build(ProfiledProgram(app), [tmp_path / "gmon.out"], SourceFinder(app), Detail())
    assert {f.name: f.calls for f in profile.functions if f.kind == "function"} == {
        "main": None,
        **{f"busy{n}": 5000000 for n in range(4)},
    }


@pytest.mark.parametrize(("samples", "is_noted"), [(20_000, False), (40_000, True)])
def test_one_long_run_has_a_note_that_a_bin_may_have_wrapped(tmp_path, samples, is_noted):
    app = program_of(tmp_path, PUSHES + "ret", PUSHES + "ret")
    profile = profile_of(app, *[({("first", 0): samples}, {"first": 1})] * 4)
    assert ("long-run" in {note.topic for note in profile.notes}) == is_noted
