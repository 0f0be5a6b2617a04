"""The `.sim` reader, in this process: its errors are Oclgrind's, and nothing makes it crash."""

import codecs
import functools
import random
import re

import pytest
from support.oclgrind import SIMS, original

from clscope.compiler import build as compiler
from clscope.sessions.sim import simfile
from clscope.sessions.sim.errors import SimError
from clscope.settings import Settings
from clscope.tools.oclgrind import dumps

KEEP = "data.cl keep 1 1 1 1 1 1\n"
SHAPES = "data.cl shapes 0 1 1 1 1 1\n<size=4 fill=0>\n<null>\n"
BY_VALUE = f"{SHAPES}<null>\n<null>\n<size=4>\n"


@functools.cache
def build(source, _):
    return compiler.build(source, "", SIMS, Settings())


def dumped(simulation):
    arguments = (each for each in simulation.arguments if "dump" in each.switches)
    return "".join(text for each in arguments for text in dumps.argument_dump(each, each.data()))


def outcome(text):
    """What is printed if the kernel changes nothing."""
    try:
        return dumped(simfile.parse(text, SIMS, build))
    except SimError as error:
        return error.message + "\n"


def oclgrinds(text, folder):
    (folder / "t.sim").write_text(text)
    run = original("oclgrind-kernel", folder / "t.sim", cwd=SIMS)
    return run.stdout + run.stderr


BAD_ARGUMENTS = [
    *("", "size=4", "<size=4", "<fill=1>", "<size>", "<size=4x>", "<size=0x4>", "<size=6 fill=0>"),
    *("<size=4 int float>", "<size=4 fill>", "<size=4 fill=x>", "<size=4 fill=1.5>"),
    *("<size=4 range>", "<size=4 range=1:1>", "<size=8 range=0:1:2>", "<size=8 range=1:0:1>"),
    *("<size=8 uint range=1:-1:0>", "<size=4 fill=1 noinit>", "<size=4 fill=1 range=1:1:1>"),
    *("<null size=4>", "<null dump>", "<size=4 ro wo>", "<size=8> 1", "<size=8> 1\n\nx"),
    *("<size=8> 1.5 2", "<size=4 hex> ffffffff", "<size=4> 2147483648", "<size=1 char> 128"),
    *("<size=1 uchar fill=-1>", "<size=2 ushort> -65536", "<size=4 float> inf"),
    *("<size=4 float> 1e50", "<size=4 float> 1e", "<size=4> 1\n2 3"),
]
BAD_FILES = [
    *("", "data.cl\n", "data.cl keep 1 1 x\n", "data.cl keep 1 1 1\n# no more\n"),
    *("missing.cl keep 1 1 1 1 1 1\n", "data.cl missing 1 1 1 1 1 1\n"),
    "data.cl keep 3 1 1 2 1 1\n",
    *(f"{KEEP}{argument}\n" for argument in BAD_ARGUMENTS),
    f"{SHAPES}<size=4 ro>\n",
    *(f"{BY_VALUE}<size=16 {word}>\n" for word in ("null", "noinit", "wo", "dump")),
    f"{BY_VALUE}<size=16 fill=0>\n<size=12>\n",
]


@pytest.mark.parametrize("text", BAD_FILES, ids=lambda text: text.removeprefix(KEEP)[-40:])
def test_an_error_is_worded_as_oclgrind_words_it(text, tmp_path):
    with pytest.raises(SimError) as raised:
        simfile.parse(text, SIMS, build)
    assert raised.value.message + "\n" == oclgrinds(text, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{KEEP}<size=4 red>", "Line 2: Unrecognised header token 'red' (argument 0: a)"),
        (f"{KEEP}<size=-4 fill=0>", "Line 2: Failed to allocate global memory (argument 0: a)"),
        ("data.cl keep 1 1 1 0 1 1", "Work group size must divide NDRange exactly."),
        ("data.cl keep 2048 1 1 2048 1 1", "Work group size is 2048; clscope runs up to 1024."),
    ],
)
def test_errors_where_oclgrind_has_no_message(text, message):
    assert outcome(text) == message + "\n"


def test_a_last_value_that_is_cut_short_is_pointed_out():
    def warning(value):
        return simfile.parse(f"{KEEP}<size=4> {value}\n", SIMS, build).warning

    assert warning("1,5") == "Line 2: The last value is read as 1, without ',5' (argument 0: a)"
    assert warning("2.0f") == warning("2;") == ""


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.rstrip().encode(),
        lambda text: f"{text}# the end\n\n".encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        lambda text: re.sub("<.*>", lambda header: header[0].upper(), text).encode(),
    ],
    ids=["no last newline", "last comment", "windows", "utf-16", "no-break", "capitals"],
)
def test_files_as_people_save_them(save, tmp_path, monkeypatch):
    monkeypatch.chdir(SIMS)
    text = (SIMS / "hex_of_each_type.sim").read_text()
    (tmp_path / "t.sim").write_bytes(save(text))
    assert dumped(simfile.load(tmp_path / "t.sim", build)) == outcome(text)


NUMBERS = ["0", "1", "-1", "+7", "3", "255", "256", "ff", "0x1F", ".5", "1e3", "-", "4294967295"]
TYPES = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"]


def test_random_arguments_are_read_as_oclgrind_reads_them(tmp_path):
    chance, accepted = random.Random(10), 0
    for _ in range(60):
        first, second, *values = chance.choices(NUMBERS, k=10)
        content = chance.choice(["", f"fill={first}", f"range={first}:{second}:{first}"])
        words = [f"size={chance.choice([1, 2, 4, 8, 8])}", chance.choice(TYPES), "dump", content]
        words += ["hex"] * chance.randrange(2)
        text = f"{KEEP}<{' '.join(chance.sample(words, len(words)))}> {' '.join(values)}\n"
        assert outcome(text) == oclgrinds(text, tmp_path), text
        accepted += "Argument" in outcome(text)
    assert 10 < accepted < 50


def test_no_damage_to_a_file_gives_anything_but_a_message():
    chance, refused = random.Random(11), 0
    texts = [path.read_text() for path in sorted(SIMS.glob("*.sim"))]
    pieces = [*NUMBERS, *TYPES, *"<>=:#\n\t\0 é", "size=", "null", "9" * 5000, "1e999", "٣", "../"]
    for _ in range(3000):
        text = chance.choice(texts)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(["", *pieces]) + text[at + chance.randrange(4) :]
        try:
            simulation = simfile.parse(text, SIMS, build)
        except SimError as error:
            assert 0 < len(error.message) < 5000
            refused += 1
            continue
        for argument in simulation.arguments:
            if argument.parameter.kind == "buffer" and argument.size < 1 << 16:
                assert len(argument.data()) == argument.size
    assert 1500 < refused < 3000
