"""`clscope where` on return addresses, against the lines that a program says it called from."""

import re
import subprocess

import pytest
from support import clscope, needs
from support.binaries import cross_compile, link, run, symbols

from clscope.binary import containers
from clscope.binary.locate import Locator
from clscope.binary.sources import SourceFinder

SOURCE = r"""#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
__attribute__((noreturn)) void report(int signal)
{
    void *frames[5];
    int count = backtrace(frames, 5); // frame
    char **lines = backtrace_symbols(frames, count);
    for (int i = 0; i < count; i++)
        dprintf(1, "%s\n", lines[i]);
    backtrace_symbols_fd(frames, count, 1);
    _exit(0);
}
void store(int *p)
{
    *p = 1; // frame
}
__attribute__((noreturn)) void never_returns(int *p)
{
    store(p); // frame
    __builtin_unreachable();
}
int main(int count, char **words)
{
    if (count == 1)
        signal(SIGSEGV, report);
    never_returns(0); // frame
}
"""
MARKED = [number for number, line in enumerate(SOURCE.split("\n"), 1) if "// frame" in line]
FRAMES = list(zip(("report", "store", "never_returns", "main"), MARKED, strict=True))


def build(folder, *flags):
    (folder / "app.c").write_text(SOURCE)
    run(needs("cc"), "-g", *flags, "app.c", "-o", "app", cwd=folder)
    return folder / "app"


def place(app, question, **options):
    answer = Locator(containers.load(app), SourceFinder(app), **options).address(question)
    assert not answer.problem
    return answer.places[0]


def frame(app, question, **options):
    first = place(app, question, **options).frames[0]
    return first.function, first.line


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """A program at a fixed address, and the return address of its call that never returns."""
    app = build(tmp_path_factory.mktemp("fixed"), "-no-pie")
    return app, re.findall(r"\[(0x\w+)\]", run(app))[4]


@pytest.mark.parametrize("flags", ["-pie", "-rdynamic", "-no-pie", "-no-pie -rdynamic", "-static"])
def test_each_form_of_glibcs_gives_the_line_of_the_call(tmp_path, flags):
    app = build(tmp_path, *flags.split())
    lines = run("./app", cwd=tmp_path).splitlines()
    for backtrace in (lines[:5], lines[5:]):
        del backtrace[1]  # The C library's return from the signal handler.
        assert [frame(app, line) for line in backtrace] == FRAMES
        assert "not taken for a return address" in place(app, backtrace[1]).notes[0]


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_a_sanitizers_frames_are_not_stepped_back_twice(tmp_path, flags):
    app = build(tmp_path, flags, "-fsanitize=undefined", "-fno-sanitize=unreachable")
    options = {"UBSAN_OPTIONS": "symbolize=0:print_stacktrace=1:halt_on_error=1"}
    log = subprocess.run([app, "unhandled"], capture_output=True, text=True, env=options).stderr
    lines = re.findall(r"#[0-2] .*", log)
    assert [frame(app, line) for line in lines] == FRAMES[1:]
    assert not any("middle" in note for line in lines[1:] for note in place(app, line).notes)


def test_a_bare_address_is_exact_unless_it_is_said_to_return(fixed):
    app, address = fixed
    assert frame(app, address, return_addresses=True) == FRAMES[3]
    assert frame(app, f"#3  {address} in main () at app.c:28") == FRAMES[3]
    returns = re.findall(r"\[(0x\w+)\]", run(app))[3]
    theirs = run(needs("addr2line", "binutils"), "-e", app, returns)
    exact = ("main", int(theirs.rpartition(":")[2]))
    assert frame(app, returns) == frame(app, f"[{returns}]", return_addresses=False) == exact
    assert frame(app, f"#0  {returns} in main ()") == exact
    assert f"never_returns at app.c:{MARKED[2]}: give --return" in place(app, returns).notes[0]
    assert f"main at app.c:{exact[1]} instead" in place(app, f"[{returns}]").notes[1]
    assert place(app, "main", return_addresses=True).notes == ()


def test_the_command_takes_a_whole_log_and_lines_that_the_shell_split(fixed):
    app, address = fixed
    log = run(app).splitlines()[:5]
    done = clscope("where", app, *log[3].split(), "-", input="\n".join(log))
    found = re.findall(r"^  in (\w+) at \S+:(\d+):", done.stdout, re.MULTILINE)
    assert [(name, int(line)) for name, line in found] == [FRAMES[2], *FRAMES]
    assert re.search(r"cannot tell: it is in \S+libc\.so\.6, not in", done.stdout)
    assert done.returncode == 1
    assert f"app.c:{MARKED[3]}:" in clscope("where", app, "--return-address", address).stdout


@pytest.mark.parametrize(
    "target", ["aarch64", "thumbv7", "powerpc64le", "riscv64", "s390x", "mips"]
)
def test_return_addresses_of_other_processors(tmp_path, target):
    (tmp_path / "main.c").write_text(
        "__attribute__((noreturn)) void stop(void) { for (;;); }\nint main(void) {\nstop();\n}\n"
        'void next(void) { __asm__(""); }\n'
    )
    flags = ["-g", "-O1", "-fno-inline", "-Xclang", "-disable-llvm-passes", "-fno-pic"]
    code = cross_compile(f"{target}-linux-gnu", tmp_path / "main.c", *flags)
    app = link(tmp_path / "app", code)
    text = run(needs("llvm-objdump", "llvm"), "-d", "--disassemble-symbols=main", app)
    call, width = re.search(r"(\w+): ([0-9a-f ]+?)\s*\t(?:bl|jalr?|brasl)\s", text).groups()
    returns = int(call, 16) + len(width.replace(" ", "")) // 2 + 4 * (target == "mips")
    found = place(app, hex(returns | symbols(app)["main"] & 1), return_addresses=True)
    assert (found.frames[0].function, found.frames[0].line) == ("main", 3)
    assert [each.address for each in found.instructions if each.is_asked] == [int(call, 16)]


def test_a_library_is_known_by_each_of_its_versioned_names(tmp_path):
    library = build(tmp_path, "-shared", "-fPIC").rename(tmp_path / "libapp.so.1.2")
    assert frame(library, "/opt/lib/libapp.so.1(store+0x1) [0x7f0000001001]")[0] == "store"
    locator = Locator(containers.load(library), SourceFinder(library))
    assert "it is in libapp.so.2" in locator.address("libapp.so.2(store+0x1)").problem
