import random
import re
from pathlib import Path

import pytest

from clscope.compiler.build import (
    BuildError,
    InvalidBinary,
    build,
    compile_object,
    from_binary,
    link,
    to_binary,
)
from clscope.compiler.frontend import clang
from clscope.settings import Settings

STORE = "kernel void k(global int *a) { a[0] = VALUE; }"


def built(source, options="", directory=Path("/")):
    return build(source.encode(), options, directory, Settings())


def compiled(source, options="", **headers):
    headers = {f"lib/{name}.h": text.encode() for name, text in headers.items()}
    return compile_object(source.encode(), options, Path("/"), Settings(), headers)


def stored(program):
    return int(re.search(r"store i32 (\d+)", program.ir())[1])


def test_parameters():
    source = """
        typedef struct { float3 at; char tag; } Body;
        kernel void k(global Body *restrict bodies, constant float3 *table,
                      local volatile unsigned *bins, const global void *raw, Body one, short3 step,
                      write_only image2d_t picture, sampler_t how) {}"""
    rows = [
        (p.name, p.kind, p.space, p.type_name, p.size, p.element_size, *p.qualifiers, p.access)
        for p in built(source).kernels["k"].parameters
    ]
    assert rows == [
        ("bodies", "buffer", "global", "Body*", 8, 32, "restrict", "none"),
        ("table", "buffer", "constant", "float3*", 8, 16, "const", "none"),
        ("bins", "local", "local", "uint*", 8, 4, "volatile", "none"),
        ("raw", "buffer", "global", "void*", 8, 1, "const", "none"),
        ("one", "value", "private", "Body", 32, 32, "none"),
        ("step", "value", "private", "short3", 8, 8, "none"),
        ("picture", "image", "global", "image2d_t", 8, 8, "write_only"),
        ("how", "sampler", "private", "sampler_t", 8, 8, "none"),
    ]


def test_what_a_kernel_needs():
    source = """void small(void) { char a[100]; }
        void large(void) { char a[1000]; }
        __attribute__((reqd_work_group_size(8, 2, 1), vec_type_hint(uint4)))
        kernel void k() { local char c; local float4 tile[4][2]; char own[10]; small(); large(); }
        kernel __attribute__((nodebug)) void plain(long n) {}"""
    k, plain = built(source).kernels.values()
    assert (k.line, k.local_bytes, k.private_bytes) == (4, 16 + 128, 1010)
    assert k.required_local_size == (8, 2, 1)
    assert k.attributes == "reqd_work_group_size(8,2,1) vec_type_hint(uint4)"
    assert (plain.local_bytes, plain.required_local_size, plain.parameters[0].size) == (0, None, 8)


@pytest.mark.parametrize(
    ("options", "uniform"),
    [
        ("", True),
        ("-cl-std=CL3.0", False),
        ("-cl-std=CL2.0 -cl-uniform-work-group-size", True),
    ],
)
def test_uniform_groups(options, uniform):
    assert built("kernel void k() {}", options).kernels["k"].uniform_groups is uniform


@pytest.mark.parametrize(
    ("source", "options", "complaint"),
    [
        (
            "int b(); int a() { return b(); }\nint b() { return a(); }\nkernel void k() { a(); }",
            "",
            "recursion is not allowed in OpenCL C: (a -> b -> a|b -> a -> b)",
        ),
        ("kernel void k() { k(); }", "", r":1:19: error: recursion .*: k -> k"),
        ("int f(int);\nkernel void k() { f(1); }", "", ":2:19: error: the function 'f' is decl"),
        ("__attribute__((overloadable)) int f(int); kernel void k() { f(1); }", "", "function 'f'"),
        ("extern constant int t[]; kernel void k() { int x = t[1]; }", "", "the variable 't'"),
        ("kernel void k(read_only pipe int p) {}", "-cl-std=CL2.0", "pipes are not supported"),
        ("kernel void k(read_only pipe int p) {}", "-cl-std=CL3.0", "pipes are not supported"),
        ("kernel void k() { void (^b)(void) = ^{}; b(); }", "-cl-std=CL2.0", "blocks are not"),
        ("kernel void k() { get_default_queue(); }", "-cl-std=CL2.0", "enqueue are not supported"),
        ('kernel void k() { __asm__("nop"); }', "", ":1:19: error: inline assembly is not"),
    ],
)
def test_what_cannot_run_is_a_build_error(source, options, complaint):
    with pytest.raises(BuildError) as error:
        built(source, options)
    assert re.search(complaint, error.value.log)


def test_what_no_kernel_reaches_may_be_recursive_or_undefined():
    source = "int g(void); int f(int n) { return f(g()); } kernel void k() {}"
    assert list(built(source).kernels) == ["k"]


def test_a_program_may_declare_a_builtin_itself():
    source = "__attribute__((overloadable)) float sin(float); kernel void k() { sin(1.0f); }"
    assert list(built(source).kernels) == ["k"]


def test_the_users_extra_options_come_last():
    program = build(STORE.encode(), "-DVALUE=1", Path("/"), Settings(build_options="-DVALUE=2"))
    assert stored(program) == 2


class TestCache:
    @pytest.fixture
    def clang_runs(self, tmp_path, monkeypatch):
        monkeypatch.setenv("CLSCOPE_CACHE", str(tmp_path / "cache"))
        runs, translate = [], clang.translate
        monkeypatch.setattr(clang, "translate", lambda *a: runs.append(1) or translate(*a))
        return runs

    def test_a_second_build_keeps_the_log_and_runs_no_clang(self, clang_runs, tmp_path):
        source = "#warning look\n#define VALUE 1\n" + STORE
        first, second = built(source), built(source, directory=tmp_path)
        assert (first.key, first.kernels, first.sources) == (
            second.key,
            second.kernels,
            second.sources,
        )
        assert "warning: look" in second.log
        assert len(clang_runs) == 1

    def test_headers_are_followed_through_edits_and_back(self, clang_runs, tmp_path):
        (tmp_path / "other.h").write_text("#define VALUE 3")
        texts = ["#define VALUE 1", "#define VALUE 2", '#include "other.h"']
        for value in (1, 2, 3, 1, 3, 2):
            (tmp_path / "v.h").write_text(texts[value - 1])
            assert stored(built('#include "v.h"\n' + STORE, directory=tmp_path)) == value
        assert len(clang_runs) == 3
        (tmp_path / "other.h").write_text("#define VALUE 4")
        (tmp_path / "v.h").write_text(texts[2])
        assert stored(built('#include "v.h"\n' + STORE, directory=tmp_path)) == 4

    def test_a_header_that_shadows_another_is_noticed(self, clang_runs, tmp_path):
        (tmp_path / "outer").mkdir()
        (tmp_path / "outer/o.h").write_text('#include "sub/v.h"')
        for value, folder in enumerate(["second", "first", "outer"]):
            (tmp_path / folder / "sub").mkdir(parents=True)
            (tmp_path / folder / "sub/v.h").write_text(f"#define VALUE {value}")
            for _ in range(2):
                program = built('#include "outer/o.h"\n' + STORE, "-I first -I second", tmp_path)
                assert stored(program) == value
        assert len(clang_runs) == 3

    def test_a_header_that_was_only_asked_for_is_noticed(self, clang_runs, tmp_path):
        source = STORE.replace("VALUE", '\n#if __has_include("v.h")\n1\n#else\n0\n#endif\n')
        assert stored(built(source, directory=tmp_path)) == 0
        (tmp_path / "v.h").touch()
        assert stored(built(source, directory=tmp_path)) == 1

    def test_two_directories_do_not_share_a_header(self, clang_runs, tmp_path):
        for value in (1, 2):
            folder = tmp_path / str(value)
            folder.mkdir()
            (folder / "v.h").write_text(f"#define VALUE {value}")
            assert stored(built(STORE, "-include v.h", folder)) == value

    @pytest.mark.parametrize("name", ["a b é", 'quote" and space', "back\\slash", "#$"])
    def test_headers_are_followed_in_folders_of_any_name(self, name, tmp_path):
        (tmp_path / name).mkdir()
        for value in (1, 2):
            (tmp_path / name / "v.h").write_text(f"#define VALUE {value}")
            assert stored(built("#include <v.h>\n" + STORE, directory=tmp_path / name)) == value

    def test_a_header_edited_during_a_build_is_not_cached_wrongly(self, tmp_path, monkeypatch):
        header, translate = tmp_path / "v.h", clang.translate

        def translate_then_edit(*arguments):
            result = translate(*arguments)
            header.write_text("#define VALUE 2")
            return result

        header.write_text("#define VALUE 1")
        with monkeypatch.context() as patch:
            patch.setattr(clang, "translate", translate_then_edit)
            assert stored(built(STORE, "-include v.h", tmp_path)) == 1
        assert stored(built(STORE, "-include v.h", tmp_path)) == 2


class TestLinking:
    SHARED = "int twice(int x);\ninline int same(int x) { return x; }\nextern constant int table[];"
    USER = '#include "lib/shared.h"\nkernel void k(global int *a) { *a = twice(same(table[1])); }'
    LIBRARY = """#include "lib/shared.h"
        constant int table[] = {1, 2};
        int twice(int x) { return 2 * same(x); }"""

    def test_objects_and_libraries_also_through_binaries(self):
        user, helper = (compiled(s, shared=self.SHARED) for s in (self.USER, self.LIBRARY))
        library = from_binary(to_binary(link([helper], "-create-library")))
        program = link([user, library], "")
        assert (user.kind, library.kind, program.kind) == ("object", "library", "executable")
        assert list(program.kernels) == ["k"]
        assert not re.search(r"(?m)^declare .*@(twice|same)|external", program.ir())
        assert program.sources["lib/shared.h"] == self.SHARED + "\n"

    @pytest.mark.parametrize("name", ["../up.h", "/no/such/absolute.h", "a b/é.h"])
    def test_embedded_headers_of_any_name_beat_files(self, name, tmp_path):
        (tmp_path / "up.h").write_text("#error the file")
        (tmp_path / "here").mkdir()
        source = f'#include "{name}"\n{STORE}'.encode()
        headers = {name: b"#define VALUE 7"}
        assert stored(compile_object(source, "", tmp_path / "here", Settings(), headers)) == 7

    @pytest.mark.parametrize(
        ("other", "complaint"),
        [
            ("", "the function 'f' is declared, but defined nowhere"),
            ("static int f(int x) { return x; }", "the function 'f' is declared"),
            ("int f(int x) { return x; } kernel void k() {}", "'k' is defined more than once"),
            ("int f(float x) { return x; }", "'f' is declared with another type"),
            ("void k(void); int f(int x) { return f(x); }", "recursion is not allowed"),
        ],
    )
    def test_link_errors(self, other, complaint):
        with pytest.raises(BuildError, match=complaint):
            link([compiled("int f(int); kernel void k() { f(1); }"), compiled(other)], "")


class TestBinaries:
    def test_a_binary_holds_the_whole_program(self):
        program = build(b"// \xe9\n" + STORE.encode(), "-DVALUE=1 -w", Path("/"), Settings())
        assert vars(from_binary(to_binary(program) + b"\0")) == vars(program)

    def test_format_1_still_opens(self):
        program = from_binary((Path(__file__).parent / "data/program-1.bin").read_bytes())
        assert [p.type_name for p in program.kernels["k"].parameters] == ["int*"]
        assert program.source == STORE.encode()
        assert list(link([program], "").kernels) == ["k"]

    def test_damage_anywhere_is_refused(self):
        binary, rng = to_binary(built(STORE, "-DVALUE=1")), random.Random(4)
        for place in [*range(48), *rng.sample(range(len(binary)), 200)]:
            flipped = bytearray(binary)
            flipped[place] ^= 1 << rng.randrange(8)
            for damaged in (bytes(flipped), binary[:place]):
                with pytest.raises(InvalidBinary):
                    from_binary(damaged)

    def test_foreign_and_newer_binaries_are_named(self):
        binary = to_binary(built(STORE, "-DVALUE=1"))
        with pytest.raises(InvalidBinary, match="has format 2"):
            from_binary(binary[:8] + b"\2" + binary[9:])
        with pytest.raises(InvalidBinary, match=r"not made by clscope \(it is an ELF file"):
            from_binary(b"\x7fELF" + bytes(100))
