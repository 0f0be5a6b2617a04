"""Source that was stripped, or written in a literal: where clang places the calls `mark(N)`."""

import re

import pytest

from clscope.compiler.build import BuildError, build, from_binary, to_binary
from clscope.compiler.ir import debuginfo, parser
from clscope.compiler.rebuilding import with_current_options
from clscope.compiler.sources import files, projects
from clscope.compiler.sources.search import Caller
from clscope.settings import Settings

PRELUDE = "void mark(int n) {}\n"
KERNEL = """\
/* Scales a vector.
   int unused = 0; */
#define TWICE(x) \\
    (2 * (x))  // It's "twice".

kernel void scale(global float *a /* in and out */)
{
\t// Größe
    a[0] = TWICE(a[/* the first */ 0]); mark(1);
    if (a[1]) /* rare */ mark(2);
    a[2] = 1; /* a comment that
    ends here */ mark(3);
}
"""
BODY = "kernel void scale(global float *a)\n{\n    a[0] *= 2; mark(1);\n    mark(2);\n}\n"


def without_comments(text):
    return re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text)


def without_indentation(text):
    return "".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip())


STRIPPERS = {
    "indentation": without_indentation,
    "comments": without_comments,
    "both": lambda text: without_indentation(without_comments(text)),
    "more indentation": lambda text: re.sub("(?m)^", "      ", text),
    "line breaks": lambda text: re.sub(r"(?<=[;{])\s+", "", without_comments(text)),
}


def marks(program):
    """Checks that each call's line and column lead to it in the text that reports quote."""
    module, found = parser.parse(program.ir()), {}
    for function in module.functions.values():
        for call in function.instructions():
            if call.op == "call" and call.detail.name == "mark":
                _, file, line, column = debuginfo.places(module.metadata, call.location)[0]
                number = call.operands[0].value
                text = program.sources[file].split("\n")[line - 1].encode()
                assert text[column - 1 :].startswith(b"mark(%d" % number)
                found[number] = (re.sub(r"program-\w+\.cl|.*/", "", file), line)
    return found


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return str(path)

    return write


@pytest.fixture
def built(tmp_path):
    def built(source, *callers, start="."):
        (tmp_path / start).mkdir(parents=True, exist_ok=True)
        settings = Settings(source_paths=(str(tmp_path / start),))
        stack = [Caller(*caller) for caller in callers]
        source = (PRELUDE + source).encode()
        return build(source, "", tmp_path / start, settings, host=lambda: stack)

    return built


@pytest.mark.parametrize("stripped", STRIPPERS)
@pytest.mark.parametrize(
    ("newline", "encoding"),
    [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "latin-1"), ("\r\n", "utf-16")],
)
def test_stripped_source(write, built, stripped, newline, encoding):
    write("k.cl", KERNEL.replace("\n", newline), encoding)
    found = marks(built(STRIPPERS[stripped](KERNEL) + "void z() { mark(4); }"))
    assert found.pop(4)[0] == ""
    assert found == {1: ("k.cl", 9), 2: ("k.cl", 10), 3: ("k.cl", 12)}


def test_lines_after_one_that_was_split_keep_their_numbers(write, built):
    write("k.cl", BODY)
    found = marks(built(BODY.replace("\n", " ") + "\n\nvoid z() { mark(4); }"))
    assert found == {1: ("k.cl", 3), 2: ("k.cl", 4), 4: ("", 4)}


def test_stripped_source_with_its_header_pasted_in(write, built):
    header = "// Helps.\nvoid helper(int unused)\n{\n    mark(5);\n}\n"
    write("h.h", header)
    write("k.cl", '#define ONE 1\n#include "h.h"\n' + BODY)
    source = STRIPPERS["both"]("#define ONE 1\n" + header + BODY)
    assert marks(built(source)) == {1: ("k.cl", 5), 2: ("k.cl", 6), 5: ("h.h", 4)}


def test_a_file_with_other_code_is_not_named_and_an_exact_one_wins(write, built):
    source = without_indentation(BODY)
    write("a.cl", BODY.replace("*= 2", "*= 3"))
    write("b.cl", BODY + "void more() {}")
    assert marks(built(source))[1] == ("", 4)
    write("c.cl", "// A twin.\n" + BODY)
    write("d.cl", source)
    assert marks(built(source))[1] == ("d.cl", 3)


def test_moving_tokens_does_not_change_the_program(write, built):
    text = """\
        #define CALL(x) mark(x)
        #define LO\\
        NG 7
        constant char text[] = "a\\
        b";
        kernel void k(global int *a) {
            _Static_assert(sizeof text == 3 && LONG == 7, "");
            a[0] = a[1] - /* apart */ -a[2]; a[0] <<= 1; a[1] = 1e+2f; CALL(a[0]);
        }
    """
    write("k.cl", text)
    program = built(STRIPPERS["both"](text))
    assert program.kernels["k"].file.endswith("/k.cl")
    assert "sub nsw i32 0," in program.ir()


def test_the_lines_of_a_macro_get_their_columns(write, tmp_path):
    text = "#define BOTH(a) \\\n    \\\n    a[0] = 1; \\\n      a[1] = 2;\n" + BODY
    write("k.cl", text)
    located = files.locate(without_indentation(text).encode(), [str(tmp_path)], host=tuple)
    assert b"\n    a[0] = 1; \\\n      a[1] = 2;\n" in located.text


def test_a_build_error_has_the_files_line_and_column(write, built):
    broken = BODY.replace("a[0]", "b[0]")
    path = write("k.cl", "// Broken.\n" + broken)
    with pytest.raises(BuildError) as error:
        built(without_indentation(broken))
    assert error.value.log.startswith(f"{path}:4:5: error")


def quoted_lines(end):
    return "".join(f'  "{line}{end}"\n' for line in BODY.splitlines())


HOSTS = {
    "triple.py": f'# "quoted\nSOURCE = """{BODY}"""\n',
    "raw.py": f"x = '#'\nSOURCE = r'''{BODY}'''\n",
    "continued.py": f'SOURCE = """\\\n{BODY}"""\n',
    "parts.py": "SOURCE = (\n" + quoted_lines("\\n").replace('"\n', '"  # a\n') + ")",
    "percent.py": f'\nSOURCE = """{BODY.replace("float", "%(type)s")}""" % names\n',
    "format.py": '\nSOURCE = f"""'
    + BODY.replace("{", "{{").replace("}", "}}").replace("float", "{types[0]}")
    + '"""',
    "plus.py": '\nSOURCE = """' + BODY.replace("float", '""" + str(name) + """') + '"""',
    "documented.py": f'\nSOURCE = "\\n" + """{BODY}"""\n"""Scales."""\n',
    "macro.c": "const char *source =\n" + quoted_lines("\\n").replace("float", '" TYPE "') + ";",
    "parts.c": "char quote = '\"'; const char *source =\n" + quoted_lines("\\n") + ";",
    "one_line.c": 'const char *source = /* " */\n' + quoted_lines(" ") + ";",
    "spliced.c": '\nconst char *source = "' + BODY.replace("\n", "\\n\\\n") + '";',
    "raw.cpp": f'int n = 1\'000;\nauto source = R"cl({BODY})cl";',
    "header.h": f'\nauto source = R"({BODY})";',
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", HOSTS)
def test_a_kernel_in_a_literal(write, built, name, newline):
    write(name, HOSTS[name].replace("\n", newline), "utf-8-sig")
    source = BODY.replace("\n", " ") if name == "one_line.c" else BODY
    assert marks(built(source)) == {1: (name, 4), 2: (name, 5)}


def test_a_literal_of_one_line_with_escapes(write, built):
    source = BODY.replace("    a[0]", '\tprintf("%c\\n", 65); a[0]')
    write("app.py", f"\nSOURCE = {source!r}")
    assert marks(built(source)) == {1: ("app.py", 2), 2: ("app.py", 2)}


def test_a_kernel_file_beats_the_literal_that_was_generated_from_it(write, built):
    source = without_indentation(BODY)
    host = write("embedded.cpp", f'auto source = R"({source})";')
    write("k.cl", BODY)
    assert marks(built(source, (host, 1)))[1] == ("k.cl", 3)


def test_the_call_stack_chooses_among_equal_literals_or_none_is_named(write, built):
    function = f'def test():\n    source = """{BODY}"""\n    build(source)\n'
    twice, once = write("twice.py", 2 * function + "def run():\n    pass"), write("o.py", function)
    assert marks(built(BODY, (twice, 8)))[1] == ("twice.py", 4)
    assert marks(built(BODY, (twice, 16)))[1] == ("twice.py", 12)
    assert marks(built(BODY, (once, 1)))[1] == ("o.py", 4)
    assert marks(built(BODY, (twice, 18)))[1] == ("", 4)
    assert marks(built(BODY))[1] == ("", 4)


@pytest.mark.parametrize("copy", ["k.cl", "other.py"])
def test_a_copy_without_the_sources_suppression_is_not_named(write, built, copy):
    ignoring = BODY.replace("mark(1);", "mark(1);  // clscope: ignore[data-race]")
    write(copy, BODY if copy == "k.cl" else f'SOURCE = """{BODY}"""')
    assert marks(built(BODY))[1] == (copy, 3)
    assert marks(built(ignoring))[1] == ("", 4)
    write("app.py", f'SOURCE = """{ignoring}"""')
    assert marks(built(ignoring))[1] == ("app.py", 3)


def test_a_placeholder_does_not_stand_for_statements(write, built):
    write("app.py", f'SOURCE = """{BODY.replace("2; mark(1)", "%d")}"""')
    assert marks(built(BODY))[2] == ("", 5)


def test_a_template_that_is_mostly_placeholders_is_not_named(write, built):
    write("other.py", 'SOURCE = "kernel void scale(%s) { %s; %s; %s; }"')
    assert marks(built(BODY))[2] == ("", 5)


def test_a_line_directive_of_the_hosts_wins_over_its_literal(write, built):
    write("app.c", "const char *source =\n" + quoted_lines("\\n") + ";")
    assert marks(built('#line 50 "model"\n' + BODY))[1] == ("model", 52)


def test_a_rebuilt_binary_keeps_the_line_of_its_literal(write, built, tmp_path):
    host = write("elsewhere/app.py", HOSTS["triple.py"])
    binary = from_binary(to_binary(built(BODY, (host, 8), start="run")))
    settings = Settings(source_paths=(str(tmp_path / "run"),), build_options="-DN=1")
    assert marks(with_current_options(binary, tmp_path / "run", settings))[1] == ("app.py", 4)


@pytest.mark.parametrize("package", ["env/lib/site-packages/tool", "checkout/tool"])
def test_the_calling_package_is_searched(write, built, package):
    write(f"{package}/resources/k.cl", BODY)
    if "site-packages" not in package:
        write(f"{package}/__init__.py", "")
    caller = write(f"{package}/gpu/run.py", "")
    assert marks(built(BODY, start="run"))[1] == ("", 4)
    assert marks(built(BODY, (caller, 1), start="run"))[1] == ("k.cl", 3)


def test_the_enclosing_repository_is_searched_and_no_further(write, built):
    write("project/src/k.cl", BODY)
    assert marks(built(BODY, start="project/examples/one"))[1] == ("", 4)
    write("project/.git", "gitdir: elsewhere")
    assert marks(built(BODY, start="project/examples/one"))[1] == ("k.cl", 3)


def test_a_folder_that_all_users_share_is_no_repository(write, tmp_path):
    write("shared/.git", "")
    script = write("shared/mine/run.py", "")
    assert projects.roots([script], []) == [str(tmp_path / "shared")]
    (tmp_path / "shared").chmod(0o1777)
    assert projects.roots([script], []) == []


def test_the_host_is_not_asked_when_nearby_files_have_all_the_code(write, tmp_path):
    path = write("k.cl", BODY)
    source = f"#define N 4\n{BODY}".encode()
    assert files.locate(source, [str(tmp_path)], host=pytest.fail).files[0] == path


def test_a_stripped_file_of_thousands_of_functions_is_found(write, tmp_path):
    text = "".join(BODY.replace("scale", f"f{n}") + "// Next.\n" for n in range(4000))
    path = write("k.cl", text)
    located = files.locate(STRIPPERS["both"](text).encode(), [str(tmp_path)], host=tuple)
    assert located.files[0] == path
