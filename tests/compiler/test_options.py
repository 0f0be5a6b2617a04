import os
import random
import re
import shlex
from pathlib import Path

import pytest

from clscope.compiler.build import build
from clscope.compiler.frontend import clang
from clscope.compiler.frontend.options import InvalidOptions, parse, parse_link, split
from clscope.settings import Settings

HERE = Path("/project")
STANDARD = """-cl-single-precision-constant -cl-denorms-are-zero -cl-opt-disable -cl-strict-aliasing
    -cl-fp32-correctly-rounded-divide-sqrt -cl-uniform-work-group-size -cl-no-subgroup-ifp
    -cl-mad-enable -cl-no-signed-zeros -cl-unsafe-math-optimizations -cl-finite-math-only
    -cl-fast-relaxed-math -w -Werror -cl-std=CL2.0 -cl-kernel-arg-info -g"""
VENDORS = """-cl-nv-verbose -cl-nv-maxrregcount=32 -cl-nv-arch sm_80 -cl-nv-opt-level 3 -nv-m64
    -cl-intel-greater-than-4GB-buffer-required -ze-opt-large-register-file -s kernel.cl
    -fno-bin-source -fbin-exe -save-temps=out -legacy -O3 -O -ffast-math -ffp-contract=off
    -cl-arm-non-uniform-work-group-size -cl-no-signed-zeroes -Wall -Wno-unused -x cl -fno-inline"""


@pytest.mark.parametrize(
    ("text", "macros"),
    [
        ("-DA -D B=2\t-U C\r\n-UD", ("-DA", "-DB=2", "-UC", "-UD")),
        ('-DA="1 + 2" -D "B=3 + 4"', ("-DA=1 + 2", "-DB=3 + 4")),
        ("-DA='1 + 2' '-DB=3 + 4'", ("-DA=1 + 2", "-DB=3 + 4")),
        (r'-DA=\"text\" -DB="\"a b\""', ('-DA="text"', '-DB="a b"')),
        (r"-DA='a' -DB='\n' -DC=' '", ("-DA='a'", r"-DB='\n'", "-DC=' '")),
        (r"-DA=1\ +\ 2 -DF(x,y)=x*y -DE=", ("-DA=1 + 2", "-DF(x,y)=x*y", "-DE=")),
        ("\ufeff  -DA=-o  ", ("-DA=-o",)),
    ],
)
def test_macros(text, macros):
    assert parse(text, HERE).macros == macros


def test_include_paths_are_relative_to_the_hosts_directory():
    options = parse("-I inc -I../lib -I \"/a b\" -I 'c' -I /home/o'neil", HERE)
    assert options.include_paths == (
        "/project/inc",
        "/project/../lib",
        "/a b",
        "/project/c",
        "/home/o'neil",
    )


def test_appended_options_win():
    options = parse("-cl-std=CL1.1 -DA=1", HERE, appended="-cl-std=cl3.0 -DA=2 -O0")
    assert (options.language, options.macros) == ("CL3.0", ("-DA=1", "-DA=2"))
    assert (options.text, options.optimise) == ("-cl-std=CL1.1 -DA=1", False)


@pytest.mark.parametrize("text", [STANDARD, VENDORS])
def test_clang_takes_all_that_we_accept_and_writes_nothing(text, tmp_path):
    translation = clang.translate(b"kernel void k() {}", parse(text, tmp_path), tmp_path)
    assert "@k(" in translation.ir
    assert translation.log == ""
    assert os.listdir(tmp_path) == []


def test_optimisation_options_do_not_change_the_ir(tmp_path):
    source = b"kernel void k(global int *a) { int dead = a[9]; a[0] = 1; }"
    programs = [build(source, o, tmp_path, Settings()) for o in ("", "-cl-opt-disable", "-O3 -g")]
    assert len({program.ir() for program in programs}) == 1
    assert "%dead" in programs[0].ir()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("-cl-fast-relaxd-math", "`-cl-fast-relaxd-math` is unknown"),
        ("-o out", "`-o` is unknown"),
        ("-Xclang -load", "`-Xclang` is unknown"),
        ("-fplugin=x.so", "`-fplugin=x.so` is unknown"),
        ("-Wp,-MD,out", "`-Wp,-MD,out` is unknown"),
        ("-mllvm -stats", "`-mllvm` is unknown"),
        ("@file", "`@file` is not a build option"),
        ("-include @file", "does not name a header"),
        ("-DA = 1", "`=` is not a build option"),
        ("-D -I.", "does not start with a macro's name"),
        ("-I", "`-I` needs a value"),
        ('-DA="1', "never closed"),
        ("-cl-std=CL1.5", "`-cl-std=CL1.5` is unknown"),
        ("-cl-std=CLC++3", "`-cl-std=CLC++3` is unknown"),
        ("-x spir", "`-x spir` is not supported"),
        ("-create-library", "clLinkProgram only"),
        ("-DA=\0", "U+0000"),
        pytest.param("-DA=" + "1" * 200_000, "longer than", id="long word"),
        pytest.param("-g " * 400_000, "the limit is", id="long text"),
    ],
)
def test_the_rest_is_refused_by_name(text, complaint):
    with pytest.raises(InvalidOptions, match=re.escape(complaint)):
        parse(text, HERE)


def test_link_options():
    assert parse_link("-create-library -enable-link-options").create_library
    assert parse_link("-cl-denorms-are-zero -cl-no-signed-zeroes -DA").flush_denormals
    with pytest.raises(InvalidOptions, match="needs `-create-library`"):
        parse_link("-enable-link-options")


def test_splitting_agrees_with_a_shell_on_double_quotes():
    rng = random.Random(1)
    pieces = ["a", "-D", "=", " ", "\t", '"x y"', '""', r"\"", r"\ ", r'"\"\\"', "é"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randrange(10)))
        assert split(text) == shlex.split(text)


def test_fuzz_gives_options_or_a_refusal_and_only_known_words_reach_clang():
    rng = random.Random(2)
    pieces = [
        *STANDARD.split(),
        *VENDORS.split(),
        *("-D", "-U", "-I", "-W", "-include", "-o", "-load", "-cl-std=", "A", "..", "\udce9"),
        *"\"'\\=@,-(\n\0\ud800é",
        *" " * 40,
    ]
    known = re.compile(r"-[DU][^\W\d][^\n]*|-I/.*|-cl-[a-z0-9-]+|-w|-W[^,/\s]+|-ffp-c.*", re.S)
    accepted = 0
    for _ in range(20_000):
        try:
            options = parse("".join(rng.choices(pieces, k=rng.randrange(7))), HERE)
        except InvalidOptions:
            continue
        accepted += 1
        for word in (*options.macros, *options.flags, *(f"-I{p}" for p in options.include_paths)):
            assert known.fullmatch(word)
            assert b"\0" not in os.fsencode(word)
    assert 2000 < accepted < 18_000
