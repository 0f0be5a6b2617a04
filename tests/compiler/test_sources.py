"""Each test asks where clang itself placed the calls `mark(N)`."""

import os
import random
import re

import pytest

from clscope.compiler.build import BuildError, build
from clscope.compiler.ir import debuginfo, parser
from clscope.compiler.sources import search
from clscope.settings import Settings

PRELUDE = b"void mark(int n) {}\n"
KERNEL = b"""\
// Scales a vector.

kernel void scale(global float *a)
{
    a[0] *= 2;
    mark(1);
}
"""
HELPER = b"/* Helpers,\n   for all kernels. */\nvoid helper(void)\n{\n    mark(2);\n}\n"


def marks(program):
    module = parser.parse(program.ir())
    found = {}
    for function in module.functions.values():
        for call in function.instructions():
            if call.op == "call" and call.detail.name == "mark":
                _, file, line, _ = debuginfo.places(module.metadata, call.location)[0]
                number = call.operands[0].value
                assert f"mark({number}" in program.sources[file].split("\n")[line - 1]
                found[number] = (file, line)
    return found


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, data):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return str(path)

    def build(self, source, options="", paths=None):
        settings = Settings(source_paths=paths or (str(self.folder),))
        return build(source, options, self.folder, settings)

    def marks(self, source, options="", paths=None):
        return marks(self.build(source, options, paths))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / 'my "café" ??= \\ #1 $')


def is_stable_name(name):
    return re.fullmatch(r"program-[0-9a-f]{8}\.cl", name)


def test_lines_before_between_and_after_two_files(project):
    kernel, helper = project.write("cl/k.cl", KERNEL), project.write("lib/deep/h.CL", HELPER)
    found = project.marks(PRELUDE + HELPER + b"#define N 4\n" + KERNEL + b"void z() { mark(3); }")
    assert (found[1], found[2]) == ((kernel, 6), (helper, 5))
    assert is_stable_name(found[3][0])
    assert found[3][1] == 16


def test_files_joined_with_no_newline_between_them(project):
    kernel, helper = project.write("k.cl", KERNEL), project.write("h.h", HELPER.rstrip())
    found = project.marks(PRELUDE.rstrip() + HELPER.rstrip() + KERNEL)
    assert found == {1: (kernel, 6), 2: (helper, 5)}


SPELLINGS = {
    "plain": lambda text: text.encode(),
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "latin-1": lambda text: text.encode("latin-1"),
}


@pytest.mark.parametrize("saved", SPELLINGS)
@pytest.mark.parametrize("passed", ["plain", "crlf and bom", "latin-1"])
def test_line_ends_and_encodings(project, saved, passed):
    text = "// Größe\n" + KERNEL.decode()
    path = project.write("k.cl", SPELLINGS[saved](text))
    program = project.build(PRELUDE + SPELLINGS[passed](text) + b"\0")
    assert marks(program) == {1: (path, 7)}
    assert (program.sources[path], program.log) == (text, "")


def test_a_host_that_drops_blank_lines(project):
    path = project.write("k.cl", KERNEL)
    assert project.marks(PRELUDE + KERNEL.replace(b"\n\n", b"\n")) == {1: (path, 6)}


def test_a_template_with_its_placeholders_filled(project):
    template = KERNEL.replace(b"float", b"%(type)s").replace(b"mark(1)", b"mark(1 + %(zero)d)")
    path = project.write("k.cl", template)
    assert project.marks(PRELUDE + template % {b"type": b"int", b"zero": 0}) == {1: (path, 6)}


def test_a_host_that_pastes_includes_in(project):
    text = b'#define ONE 1\n#include "h.cl"\n' + KERNEL
    kernel, helper = project.write("k.cl", text), project.write("h.cl", HELPER)
    found = project.marks(PRELUDE + text.replace(b'#include "h.cl"', HELPER))
    assert found == {1: (kernel, 8), 2: (helper, 5)}


def test_a_file_that_cpp_includes_as_a_raw_string(project):
    path = project.write("k.opencl", b'// Licence\nR"(\n' + KERNEL + b')"\n')
    assert project.marks(PRELUDE + KERNEL) == {1: (path, 8)}


def test_a_similar_file_is_never_named(project):
    project.write("a_old.cl", KERNEL.replace(b"*= 2", b"*= 3"))
    project.write("b_longer.cl", KERNEL + b"kernel void more() {}\n")
    assert is_stable_name(project.marks(PRELUDE + KERNEL)[1][0])
    right = project.write("deep/right.cl", KERNEL)
    project.write("c_spaced.cl", KERNEL.replace(b"{", b"{\n"))
    assert project.marks(PRELUDE + KERNEL) == {1: (right, 6)}


def test_a_named_file_of_any_suffix_beats_its_twin_in_a_folder(project):
    project.write("k.cl", KERNEL)
    named = project.write("k.txt", KERNEL)
    assert project.marks(PRELUDE + KERNEL, paths=(str(project.folder), named)) == {1: (named, 6)}
    assert project.marks(PRELUDE + KERNEL, "-g -s k.txt") == {1: (named, 6)}


def test_the_stable_name_ignores_line_ends_and_pyopencls_random_line(project):
    source = PRELUDE + KERNEL
    first = project.build(source + b"\n\n__constant int pyopencl_defeat_cache_12ab = 0;")
    second = project.build(source.replace(b"\n", b"\r\n"))
    assert first.key == second.key
    assert b"pyopencl" in first.source
    assert marks(first) != project.marks(source + HELPER)


def test_includes_have_absolute_names(project):
    near = project.write(
        "near.h", b'\xef\xbb\xbf#include "sub/../sub/far.h"\r\nvoid n() { mark(3); }'
    )
    far = project.write("sub/far.h", HELPER)
    assert project.marks(PRELUDE + b'#include "near.h"') == {2: (far, 5), 3: (near, 2)}


def test_the_sources_own_line_directives_win(project):
    project.write("generated.cl", KERNEL)
    found = project.marks(PRELUDE + b'#line 100 "origin/model.py"\n' + KERNEL)
    assert found == {1: ("origin/model.py", 105)}


def test_a_line_directive_that_names_a_real_file_gets_its_path(project):
    source = PRELUDE + b'#line 1 "k.cl"\n' + KERNEL
    assert project.marks(source) == {1: ("k.cl", 6)}
    path = project.write("kernels/k.cl", KERNEL)
    assert project.marks(source) == {1: (path, 6)}
    assert project.marks(PRELUDE + b"#line 1\n" + KERNEL) == {1: (path, 6)}


def test_a_files_line_directive_ends_with_that_file(project):
    generated = b'#line 40 "helper.in"\n' + HELPER
    project.write("h.cl", generated)
    kernel = project.write("k.cl", KERNEL)
    assert project.marks(PRELUDE + generated + KERNEL) == {1: (kernel, 6), 2: ("helper.in", 44)}


def test_files_inside_conditionals_and_comments_do_not_shift_the_rest(project):
    rng = random.Random(3)
    wrappers = [
        (b"", b"", True),
        (b"#if 1\n", b"#else\n#endif\n", True),
        (b"#if 0\n#if 1\n", b"#endif\n#endif\n", False),
        (b"#ifdef NO\n#else /* two\nlines */\n", b"#endif\n", True),
        (b"/* off\n", b"*/\n", False),
        (b'#define TEXT "/*" \\\n', b"", True),
        (b"// it's /* not open\n", b"", True),
    ]
    source, expected, host_lines = PRELUDE, {}, {}
    for number in range(0, 120, 2):
        before, after, is_compiled = rng.choice(wrappers)
        text = b"// Part %d\nvoid f%d(void) {\n  mark(%d);\n}\n" % (number, number, number)
        path = project.write(f"{number}.cl", text)
        source += before + text + after + b"void g%d(void) { mark(%d); }\n" % (number, number + 1)
        host_lines[number + 1] = source.count(b"\n")
        if is_compiled:
            expected[number] = (path, 3)
    found = project.marks(source)
    assert {number: found.pop(number)[1] for number in host_lines} == host_lines
    assert found == expected


def test_diagnostics_name_the_real_line(project):
    broken = KERNEL.replace(b"a[0]", b"b[0]")
    path = project.write("k.cl", broken)
    with pytest.raises(BuildError) as error:
        project.build(PRELUDE + broken)
    assert error.value.log.startswith(f"{path}:5:5: error: use of undeclared identifier 'b'")


def test_a_given_path_names_the_source_and_finds_headers_beside_it(project):
    source = PRELUDE + b'#include "h.h"\n' + KERNEL
    kernel, helper = project.write("src/k.cl", source), project.write("src/h.h", HELPER)
    project.write("h.h", b"#error the wrong one")
    program = build(source, "", project.folder, Settings(), path=project.folder / "src/k.cl")
    assert marks(program) == {1: (kernel, 8), 2: (helper, 5)}


def test_texts_without_a_file_are_written_for_gdb_and_stay_inside_the_folder(project, tmp_path):
    project.write("h.cl", HELPER)
    program = project.build(PRELUDE + HELPER + b'#line 1 "../../k.cl"\n' + KERNEL)
    program.write_sources(tmp_path / "gdb")
    escaped, stable = sorted(os.listdir(tmp_path / "gdb"))
    assert (tmp_path / "gdb" / escaped).read_bytes() == KERNEL
    assert (tmp_path / "gdb" / stable).read_bytes().startswith(PRELUDE)


def test_utf_16_is_refused_by_name(project):
    with pytest.raises(BuildError, match="UTF-16"):
        project.build(KERNEL.decode().encode("utf-16"))


def test_the_search_has_limits_and_survives_odd_files(project, monkeypatch):
    wanted = project.write("a/k.cl", KERNEL)
    for name in (".git/k.cl", "env/pyvenv.cfg", "env/k.cl", "d/" * 9 + "k.cl", "notes.txt"):
        project.write(name, KERNEL)
    os.mkfifo(project.folder / "pipe.cl")
    (project.folder / "a/loop").symlink_to(project.folder)
    (project.folder / "self").symlink_to("self")
    listed = search.candidates([str(project.folder)])
    assert listed == [str(project.folder / "pipe.cl"), wanted]
    assert project.marks(PRELUDE + KERNEL) == {1: (wanted, 6)}
    monkeypatch.setattr(search, "MAX_NAMES", 7)
    assert wanted not in search.candidates([str(project.folder)])


@pytest.mark.parametrize(("directory", "options"), [("moved", ""), ("start", "-I ../moved/cl")])
def test_the_folders_of_the_build_are_searched_too(project, directory, options):
    path = project.write("moved/cl/scale.cl", KERNEL)
    project.write("start/app.c", b"")
    settings = Settings(source_paths=(str(project.folder / "start"),))
    program = build(PRELUDE + KERNEL, options, project.folder / directory, settings)
    assert marks(program) == {1: (path, 6)}
