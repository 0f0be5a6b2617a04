"""Decoding for the target, against real listings and objdump."""

import csv
import re

import pytest
from support import needs
from support.binaries import FIXTURES, GMON, cross_compile, run

from clscope.binary.disassemble import Disassembler
from clscope.binary.elf import Elf
from clscope.binary.locate import decode_bare
from clscope.binary.symbolize import Symbolizer
from clscope.errors import ClscopeError


def table(name):
    with open(FIXTURES / "fp2" / name, newline="") as stream:
        return list(csv.DictReader(stream))


def listing(path, function, **options):
    program = Symbolizer(Elf.open(path))
    (found,) = program.functions_called(function)
    return Disassembler(program, **options).between(found.start, found.end)


@pytest.mark.parametrize("cpu", ["ppc450", "ppc440", "450D"])
def test_every_word_of_the_real_listings_decodes(cpu):
    rows = table("listings.csv")
    decoded = decode_bare(" ".join(row["hex_word"] for row in rows), cpu)
    assert [each.text for each in decoded] == [row["expected_text"] for row in rows]


def test_every_fp2_opcode_decodes():
    fields = {"FRT": (21, "f1"), "FRS": (21, "f1"), "FRA": (16, "f2"), "FRB": (11, "f3")}
    fields |= {"FRC": (6, "f4"), "RA": (16, "r5"), "RB": (11, "r6"), "BF": (23, "cr7")}
    for row in table("opcodes.csv"):
        operands = [fields[name] for name in row["operand_order"].split(",")]
        word = int(row["primary_opcode"]) << 26 | int(row["extended_opcode"]) << 1
        word |= sum(int(text[-1]) << shift for shift, text in operands)
        (decoded,) = decode_bare(f"{word:08x}", "ppc450")
        assert decoded.text == f"{row['mnemonic']} {','.join(text for _, text in operands)}"


def test_multiply_accumulate_agrees_with_objdump(tmp_path):
    objdump = needs("objdump")
    if "powerpc" not in run(objdump, "--help"):
        pytest.skip("needs an objdump for PowerPC (Debian package binutils-multiarch)")
    words = [0x10221800 | low for low in range(2048) if low >> 1 & 31 < 24]
    (tmp_path / "words").write_bytes(b"".join(word.to_bytes(4, "big") for word in words))
    text = run(objdump, "-D", "-bbinary", "-mpowerpc", "-M440", "-EB", tmp_path / "words")
    theirs = [" ".join(line.split()) for line in re.findall(r"\t.*\t(.*)", text)]
    ours = [each.text for each in decode_bare(" ".join(f"{w:08x}" for w in words), "ppc440")]
    # udi* are for a coprocessor that only FPGAs have.
    assert [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b and b[:3] != "udi"] == []


def test_a_word_that_depends_on_the_core_is_marked(tmp_path):
    code = cross_compile(
        "powerpc-linux-gnu", GMON / "ppc32-ex1/axpy_asm.S", output=tmp_path / "a.o"
    )
    (word,) = [each for each in listing(code, "axpy_asm") if each.depends_on_core]
    assert word.text == ".long 0x7c87439c"
    assert "lfpdx f4,r7,r8 with --cpu ppc450" in word.note
    assert listing(code, "axpy_asm", cpu="ppc450")[8].text == "lfpdx f4,r7,r8"
    assert listing(code, "axpy_asm", cpu="e500")[8].text.startswith("mtpmr")
    with pytest.raises(ClscopeError, match="is for ppc"):
        listing(code, "axpy_asm", cpu="aarch64")


@pytest.mark.parametrize(
    ("sign", "mnemonic"),
    [
        ('.ident "GNU C 4.1.2 -mcpu=450fp2"', "lfpdx"),
        ('.section .PPC.EMB.apuinfo\n.long 8, 4, 2\n.asciz "APUinfo"\n.long 0x00410001', "mtpmr"),
    ],
)
def test_the_core_is_inferred_from_the_file(tmp_path, sign, mnemonic):
    (tmp_path / "f.s").write_text(f".globl f\nf: .long 0x7C87439C\n{sign}\n")
    (word,) = listing(cross_compile("powerpc-linux-gnu", tmp_path / "f.s"), "f")
    assert word.text.split()[0] == mnemonic


def test_avx512_has_the_boundaries_and_mnemonics_of_objdump(tmp_path):
    (tmp_path / "f.c").write_text(
        "void f(char *restrict a, long *restrict b, double *restrict c, int n) {"
        " for (int i = 0; i < n; i++) if (a[i] > 3) c[i] = __builtin_popcountl(b[b[i]]) ^ ~b[i]; }"
    )
    flags = ["-O3", "-march=sapphirerapids", "-mprefer-vector-width=512"]
    code = cross_compile("x86_64-linux-gnu", tmp_path / "f.c", *flags)
    ours, theirs = listing(code, "f"), listing(code, "f", objdump=needs("objdump"))
    assert [each.data for each in ours] == [each.data for each in theirs]
    vectors = [(a.text, b.text) for a, b in zip(ours, theirs, strict=True) if "zmm" in b.text]
    assert vectors
    assert all(a.split()[0] == b.split()[0] for a, b in vectors)


def test_calls_and_labels_are_named():
    notes = {each.note for each in listing(GMON / "x86_64-ex1/pie/app", "axpy_asm")}
    assert {"mcount", "EX1"} <= notes
    assert "axpy_c" in {each.note for each in listing(GMON / "x86_64-ex1/pie/app", "main")}
    assert any(
        each.note.endswith("printf@plt") for each in listing(GMON / "x86_64-ex1/pie/app", "main")
    )


@pytest.mark.parametrize(
    ("objdump", "message"),
    [("absent", "cannot run"), ("false", "failed"), ("true", "no instructions")],
)
def test_an_objdump_that_does_not_work_is_named(objdump, message):
    with pytest.raises(ClscopeError, match=message):
        listing(GMON / "x86_64-ex1/pie/app", "main", objdump=objdump)
