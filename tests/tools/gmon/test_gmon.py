"""`clscope gmon` on real runs, on other processors' programs, and on bad input."""

import json
import random
import re
import shutil
import struct
import tracemalloc

import pytest
from support import clscope, needs
from support.binaries import GMON, cross_compile, gmon_bytes, link, run, symbols

from clscope.binary.sources import SourceFinder
from clscope.errors import ClscopeError
from clscope.profiles.model import hot_lines
from clscope.profiles.views.outputs import ProfileViews, text
from clscope.tools.gmon import call_graph
from clscope.tools.gmon.build import Detail, build
from clscope.tools.gmon.inputs import gmon_files
from clscope.tools.gmon.program import ProfiledProgram
from clscope.views.report import plain

PIE, FIXED, CYCLE = GMON / "x86_64-ex1/pie", GMON / "x86_64-ex1/nopie", GMON / "cxx-cycle/pie"
PORTABLE = """
volatile int sink;
static __attribute__((noinline)) void leaf(void) { for (int i = 0; i < 99; i++) sink += i; }
int main(void) { for (int i = 0; i < sink; i++) leaf(); return sink * sink; }
"""
WORK = """
volatile unsigned long sink;
#define SPIN(n) for (long i = 0; i < n; i++) sink += i
void leaf(void) { SPIN(30000); }
void left(void) { SPIN(10000); leaf(); }
void right(void) { leaf(); leaf(); leaf(); }
int main(void) { for (int i = 0; i < 1500; i++) { left(); right(); } }
"""


def profile_of(app, *files, force=False, **detail):
    program = ProfiledProgram(app)
    paths = gmon_files(program, files or [app.with_name("gmon.out")])
    return build(program, paths, SourceFinder(app), Detail(**detail), force=force)


def by_name(profile):
    return {function.name: function for function in profile.functions}


def topics(profile):
    return {note.topic for note in profile.notes}


def with_gmon(app, *arguments, **options):
    app.with_name("gmon.out").write_bytes(gmon_bytes(app, *arguments, **options))
    return app


@pytest.mark.parametrize(
    "folder", [PIE, FIXED, FIXED / "ranks", CYCLE], ids=lambda p: str(p.relative_to(GMON))
)
def test_fixtures_match_their_right_answers(folder, tmp_path):
    app = folder / "app" if (folder / "app").exists() else folder.parent / "app"
    done = clscope("gmon", app, folder, "--json", tmp_path / "profile.json")
    assert done.returncode == 0, done.stderr
    assert "EX1" not in done.stdout
    assert "estimate" in done.stdout
    saved = json.loads((tmp_path / "profile.json").read_text())
    expected = json.loads((folder / "expected.json").read_text())
    functions = saved["functions"]
    assert saved["total_samples"] == expected["total_samples"]
    assert {f["symbol"]: f["samples"] for f in functions if f["samples"]} == expected["samples"]
    assert expected["calls"] == {
        f"{functions[call['caller']]['symbol']} -> {functions[call['callee']]['symbol']}": call[
            "count"
        ]
        for call in saved["calls"]
    }
    assert next(f["calls"] for f in functions if f["name"] == "main") is None


def test_cycles_clones_and_inlined_lines():
    profile = profile_of(CYCLE / "app")
    functions = by_name(profile)
    assert functions["demo::cloned(int) [clone .constprop.0]"].samples == 22
    assert {f.name for f in profile.functions if f.cycle} == {"demo::even(int)", "demo::odd(int)"}
    assert functions["demo::fib(int)"].recursive_calls == 242784
    assert functions["main"].total == pytest.approx(127)
    assert functions["demo::cheap()"].inherited == pytest.approx(37 * 0.99)
    assert {(line.function, line.line) for line in hot_lines(profile)} == {("mix", 6), ("mix", 7)}
    call_site = next(x for x in functions["demo::burn(int)"].lines if x.file.endswith("cycle.cpp"))
    assert (call_site.line, call_site.inlined_samples) == (10, 37)


def test_shows_the_spread_between_ranks():
    ranks = sorted((FIXED / "ranks").glob("gmon.out.*"))
    alone = [by_name(profile_of(FIXED / "app", rank))["axpy_asm"].samples for rank in ranks]
    profile = profile_of(FIXED / "app", FIXED / "ranks")
    spread = by_name(profile)["axpy_asm"].spread
    assert (spread.least, spread.most) == (min(alone), max(alone))
    assert profile.ranks[spread.most_rank].name == str(ranks[alone.index(max(alone))])
    assert "Spread between ranks" in plain(text(profile, ProfileViews()))


def test_memory_does_not_grow_with_the_files():
    def peak(count):
        tracemalloc.start()
        profile_of(FIXED / "app", *[FIXED / "gmon.out"] * count, listings=0, lines=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(300) - peak(2) < 300 * (FIXED / "gmon.out").stat().st_size / 4


def test_agrees_with_gprof_where_gprof_is_right(tmp_path):
    (tmp_path / "work.c").write_text(WORK)
    flags = ["-O1", "-g", "-pg", "-fno-inline", "-falign-functions=32"]
    run(needs("cc"), *flags, "work.c", "-o", "app", cwd=tmp_path)
    run("./app", cwd=tmp_path)
    theirs = run(needs("gprof"), "-b", "-q", "app", cwd=tmp_path)
    rows = re.findall(r"^\[\d+\] +\S+ +(\S+) +(\S+) +(\d*) +(\w+) \[", theirs, re.MULTILINE)
    ours = by_name(profile_of(tmp_path / "app"))
    assert {name for *_, name in rows} == {"main", "left", "right", "leaf"}
    for own, inherited, calls, name in rows:
        assert ours[name].calls == (int(calls) if calls else None)
        assert ours[name].samples == pytest.approx(100 * float(own), abs=1.5)
        assert ours[name].inherited == pytest.approx(100 * float(inherited), abs=1.5)


@pytest.mark.parametrize(
    ("target", "style", "mnemonic"),
    [
        ("i386", "gnu", "ret"),
        ("x86_64", "bsd44", "ret"),
        ("aarch64", "gnu", "ldr"),
        ("aarch64_be", "old-bsd", "ldr"),
        ("armv7", "gnu", "ldr"),
        ("thumbv7", "gnu", "ldr"),
        ("powerpc", "bsd44", "blr"),
        ("powerpc", "old-bsd", "lwz"),
        ("powerpc64le", "gnu", "blr"),
        ("riscv32", "gnu", "lw"),
        ("riscv64", "gnu", "lw"),
        ("s390x", "gnu", "br"),
    ],
)
def test_other_processors_and_formats(tmp_path, target, style, mnemonic):
    (tmp_path / "main.c").write_text(PORTABLE)
    app = link(
        tmp_path / "app", cross_compile(f"{target}-linux-gnu", tmp_path / "main.c", "-O1", "-g")
    )
    leaf, main = (symbols(app)[name] & ~1 for name in ("leaf", "main"))
    with_gmon(app, {leaf + 12: 70, main + 12: 30}, [(main + 20, leaf, 5)], style=style)
    profile = profile_of(app)
    assert [(f.name, f.samples, f.calls) for f in profile.functions] == [
        ("leaf", 70, 5),
        ("main", 30, None),
    ]
    assert profile.functions[1].inherited == 70
    assert hot_lines(profile)[0].line == 3
    assert mnemonic in {each.text.split()[0] for each in profile.functions[0].instructions}
    assert any(each.note.startswith("leaf") for each in profile.functions[1].instructions)


def test_function_descriptors(tmp_path):
    """lld cannot link 64-bit PowerPC's first ABI, so its descriptors are put in afterwards."""
    (tmp_path / "main.s").write_text(
        ".text\n.Lmain: bl .Lleaf\nnop\nblr\n.Lleaf: nop\nnop\nblr\n"
        '.section .opX,"aw"\n.globl main, leaf\n.type main,@function\n.type leaf,@function\n'
        "main: .quad .Lmain,0,0\n.size main,12\nleaf: .quad .Lleaf,0,0\n.size leaf,24\n"
    )
    app = link(tmp_path / "app", cross_compile("powerpc64-linux-musl", tmp_path / "main.s"))
    app.write_bytes(app.read_bytes().replace(b".opX", b".opd"))
    start = ProfiledProgram(app).elf.section(".text").address
    profile = profile_of(with_gmon(app, {start + 20: 9, start: 1}, [(start + 4, start + 12, 3)]))
    assert [(f.name, f.samples, f.calls) for f in profile.functions] == [
        ("leaf", 9, 3),
        ("main", 1, None),
    ]


@pytest.fixture
def blue_gene(tmp_path):
    """The PowerPC fixture, with stand-ins for the C library."""

    def make(*flags):
        names = ("main", "_mcount", "__mcount_internal")
        stubs = "".join(
            f".globl {n}\n.type {n},@function\n{n}: nop\nblr\n.size {n},8\n" for n in names
        )
        (tmp_path / "stubs.s").write_text(stubs + "nop\nnop\n")
        source = shutil.copy(GMON / "ppc32-ex1/axpy_asm.S", tmp_path)
        objects = [
            cross_compile("powerpc-linux-gnu", tmp_path / "stubs.s"),
            cross_compile("powerpc-linux-gnu", tmp_path / source, "-g", *flags),
        ]
        app = link(tmp_path / "app", *objects)
        at = symbols(app)
        samples = {
            at["EX1"]: 111,
            at["_mcount"]: 3,
            at["__mcount_internal"]: 14,
            at["main"] + 28: 2,
        }
        return with_gmon(app, samples, [] if flags else [(at["main"] + 4, at["axpy_asm"] + 12, 64)])

    return make


@pytest.mark.parametrize(("flags", "calls"), [((), 64), (("-DBARE",), None)])
def test_labels_fold_and_the_total_is_whole(blue_gene, flags, calls):
    profile = profile_of(blue_gene(*flags))
    assert [(f.name, f.samples, f.calls) for f in profile.functions if f.samples] == [
        ("axpy_asm", 111, calls),
        ("<profiling overhead>", 17, None),
        ("<outside any function>", 2, None),
    ]
    assert "mismatch" not in topics(profile)


def test_annotates_for_the_target(blue_gene):
    app = blue_gene()
    done = clscope("gmon", app, "--cpu", "ppc450", "--annotate", "axpy_asm")
    assert re.search(r"111 +24 +lfdx +2,4,6", done.stdout)
    assert re.search(r"lfpdx f4,r7,r8\n +EX1:\n +111 .* lfdx f2,r4,r6", done.stdout)
    assert "--cpu" in next(note.text for note in profile_of(app).notes if note.topic == "processor")
    with pytest.raises(ClscopeError, match="EX1 is a label inside axpy_asm"):
        profile_of(app, named=("EX1",))


def test_a_call_early_in_a_function_is_not_given_to_the_one_before(tmp_path):
    (tmp_path / "main.s").write_text(
        ".globl before, main, leaf\n.p2align 4\nbefore: nop\nnop\nret\nmain: call leaf\nret\n"
        ".p2align 4\nleaf: nop\nret\n"
    )
    app = link(tmp_path / "app", cross_compile("x86_64-linux-gnu", tmp_path / "main.s"))
    at = symbols(app)
    profile = profile_of(with_gmon(app, {at["leaf"]: 50}, [(at["before"], at["leaf"], 1)]))
    assert profile.functions[profile.calls[0].caller].name == "main"


def test_addresses_of_a_running_position_independent_program(tmp_path):
    app = tmp_path / shutil.copy(PIE / "app", tmp_path)
    with_gmon(app, {symbols(app)["EX1"]: 40}, [], bias=0x555555554000)
    assert by_name(profile_of(app))["axpy_asm"].samples == 40


def test_lists_where_it_looked_for_a_source_and_still_disassembles(tmp_path):
    app = shutil.copy(PIE / "app", tmp_path)
    done = clscope("gmon", app, PIE / "gmon.out", "--annotate", "axpy_asm")
    for expected in (
        "not found",
        "/build/app/axpy_asm.S",
        f"{tmp_path}/axpy_asm.S",
        "sqrtsd %xmm1",
    ):
        assert expected in done.stdout
    for flag in (f"--source-dir={GMON / 'x86_64-ex1'}", f"--path-map=/build/app={PIE.parent}"):
        done = clscope("gmon", app, PIE / "gmon.out", "--annotate", "axpy_asm", flag)
        assert "only makes the loop slow" in done.stdout


def test_another_programs_file_is_refused_unless_forced():
    done = clscope("gmon", PIE / "app", CYCLE / "gmon.out")
    assert (done.returncode, done.stdout) == (2, "")
    assert "does not belong" in done.stderr
    assert "mismatch" in topics(profile_of(PIE / "app", CYCLE / "gmon.out", force=True))
    for app, other in ((CYCLE, PIE), (PIE, FIXED), (FIXED, PIE)):
        with pytest.raises(ClscopeError, match="does not belong"):
            profile_of(app / "app", app / "gmon.out", other / "gmon.out")


def test_a_rebuild_of_the_same_size_is_told_by_its_calls(tmp_path):
    app = tmp_path / shutil.copy(PIE / "app", tmp_path)
    at = symbols(app)
    with_gmon(
        app, {at["EX1"]: 40}, [(at["main"], at["EX1"] + 5, 1), (at["EX1"], at["main"] + 90, 1)]
    )
    with pytest.raises(ClscopeError, match="no call to mcount"):
        profile_of(app)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:3], "truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:1000], "truncated.*histogram"),
        (lambda data: data[:-5], "truncated.*call record"),
        (lambda data: data + b"\x09", "damaged"),
        (lambda data: b"Flat profile:\n\nEach sample counts as 0.01 seconds.\n", "not a gmon file"),
        (lambda data: data[:4] + b"\x07" + data[5:], "version 7"),
        (lambda data: b"gmon" + struct.pack(">I12xBIII", 1, 1, 8, 8, 1), "32-bit big-endian"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "gmon.out").write_bytes(change((PIE / "gmon.out").read_bytes()))
    with pytest.raises(ClscopeError, match=message):
        profile_of(PIE / "app", tmp_path / "gmon.out")


def test_explains_no_samples_no_calls_and_shared_libraries(tmp_path):
    app = with_gmon(tmp_path / shutil.copy(PIE / "app", tmp_path), {}, [])
    profile = profile_of(app)
    assert {"no-samples", "no-calls", "shared-libraries"} <= topics(profile)
    assert "There are no samples" in plain(text(profile, ProfileViews()))


def test_explains_a_stripped_program(tmp_path):
    run(needs("strip", "binutils"), PIE / "app", "-o", tmp_path / "app")
    profile = profile_of(tmp_path / "app", PIE / "gmon.out")
    assert "stripped" in topics(profile)
    assert [(f.name, f.samples) for f in profile.functions] == [("<outside any function>", 106)]


def test_explains_a_program_not_built_for_profiling(tmp_path):
    (tmp_path / "work.c").write_text(WORK)
    run(needs("cc"), "work.c", "-o", "app", cwd=tmp_path)
    assert "not built with -pg" in clscope("gmon", "app", cwd=tmp_path).stderr
    with pytest.raises(ClscopeError, match="not built with -pg"):
        profile_of(tmp_path / "app", PIE / "gmon.out")


def test_never_writes_over_a_gmon_file(tmp_path):
    shutil.copy(PIE / "gmon.out", tmp_path / "gmon.out.1")
    done = clscope("gmon", PIE / "app", "--json", "gmon.out.1", cwd=tmp_path)
    assert done.returncode == 2
    assert (tmp_path / "gmon.out.1").read_bytes() == (PIE / "gmon.out").read_bytes()


@pytest.mark.filterwarnings("error")
def test_fuzzed_files_give_only_clean_errors(tmp_path):
    program, chance, outcomes = ProfiledProgram(CYCLE / "app"), random.Random(9), set()
    seeds = [(CYCLE / "gmon.out").read_bytes()]
    seeds += [
        gmon_bytes(CYCLE / "app", {0x12CA: 5}, [(0x1090, 0x12A0, 1)], style=s)
        for s in ("bsd44", "old")
    ]
    for round_ in range(900):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 4)):
            at = chance.choice((chance.randrange(64), -chance.randint(1, 260)))
            data[at] = chance.choice((0, 1, 2, 0x7F, 0xFF, chance.randrange(256)))
        if chance.random() < 0.2:
            del data[chance.randrange(len(data)) :]
        (tmp_path / "gmon.out").write_bytes(data)
        try:
            detail = Detail(listings=0)
            profile = build(
                program, [tmp_path / "gmon.out"], SourceFinder(None), detail, force=round_ % 2 == 0
            )
        except ClscopeError:
            outcomes.add("refused")
        else:
            assert sum(f.samples for f in profile.functions) == profile.total_samples
            outcomes.add("read" if text(profile, ProfileViews()) else "nothing")
    assert outcomes == {"read", "refused"}


def test_long_chains_and_cycles_inherit_all_their_time():
    arcs = {(n, n + 1): 1 for n in range(5000)} | {(3000, 2000): 4}
    estimate = call_graph.estimate(dict.fromkeys(range(5001), 1), arcs)
    assert estimate.inherited[0] == 5000
    assert sorted(estimate.cycle) == list(range(2000, 3001))
