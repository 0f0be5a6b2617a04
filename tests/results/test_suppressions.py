import codecs
from dataclasses import replace
from pathlib import Path

import pytest
from support.samples import FAILED_CALL, OVERRUN, RACE, moved

from clscope.errors import ClscopeError
from clscope.results import suppressions

STORED = Path(__file__).with_name("stored") / "suppressions-1.toml"


def entry(text):
    (parsed,) = suppressions.parse(f"[[suppress]]\n{text}", "s.toml")
    return parsed


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ('kind = "out-of-bounds-*"', True),
        ('kind = "data-race"', False),
        ('kernel = "sim*"', True),
        ('function = "simulate"', True),
        ('file = "transport.cl"', True),
        ('file = "./src/*.cl"', True),
        (r"file = 'src\transport.cl'", True),
        ('file = "port.cl"', False),
        ("line = 444", True),
        ('line = "440-450"', True),
        ('line = "44?"', True),
        ("line = 44", False),
        ('function = "simulate"\nline = 612', True),
        ('function = "simulate"\nline = 444', False),
    ],
)
def test_what_an_entry_matches(text, matches):
    assert entry(text).matches(OVERRUN) is matches


def test_either_party_of_a_race_matches():
    assert entry("line = 9").matches(RACE) and entry("line = 12").matches(RACE)


@pytest.mark.parametrize(
    ("comment", "ignored"),
    [
        ("// clscope: ignore[data-race]", True),
        ("/* why; clscope:ignore [uninitialized, Data_Race] */", True),
        ("// clscope: ignore", True),
        ("// clscope: ignore[uninitialized]", False),
        ("// clscope: ignore[data-race", False),
        ("// clscope: ignore[]", False),
        ("// clscope: ignored by mistake", False),
        ('printf("clscope: ignore[data-race]");', False),
    ],
)
def test_comments_on_the_other_party(comment, ignored):
    other = replace(RACE.other_stack[0], text=f"tile[0] = 1; {comment}")
    assert suppressions.ignored_in_source(replace(RACE, other_stack=(other,))) is ignored


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[suppress]]\nkind = "data-rase"', "did you mean `data-race`"),
        ('[[suppress]]\nkernal = "k"', "did you mean `kernel`"),
        ('[[suppress]]\nreason = "all"', "would suppress every finding"),
        ('[[suppress]]\nline = "20-10"', "should be like 12"),
        ("[[suppress]]\nkernel = 3", "should be one pattern"),
        ("[[suppress]]\nkind = data-race", "line 2"),
        ('kind = "data-race"', "[[suppress]]"),
        ("suppress = 1", "not a table"),
        ("format = 2", "has format 2"),
    ],
)
def test_mistakes_are_named(text, said):
    with pytest.raises(ClscopeError) as raised:
        suppressions.parse(text, "s.toml")
    assert "s.toml" in raised.value.message
    assert said in f"{raised.value.message} {raised.value.hint}"


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("kind", "Kind").replace("data-race", "DATA-RACE ").encode(),
    ],
)
def test_the_stored_format_opens_however_it_was_saved(tmp_path, save):
    (tmp_path / "s.toml").write_bytes(save(STORED.read_text()))
    race, overrun = suppressions.load([tmp_path / "s.toml"])
    assert race.matches(RACE) and not race.matches(OVERRUN)
    assert overrun.matches(OVERRUN) and not overrun.matches(RACE)


def test_generated_entries_match_just_their_findings_in_any_checkout():
    odd = moved(OVERRUN, file='/home/a/app/k[1] "é"\udcff.cl')
    findings = [odd, RACE, FAILED_CALL, replace(FAILED_CALL, kind="leak", stack=())]
    entries = suppressions.parse(suppressions.extended("", findings, "/home/a/app"), "s.toml")
    findings[0] = moved(odd, file=odd.stack[0].file.replace("/home/a", "/srv"))
    assert [[f for f in findings if e.matches(f)] for e in entries] == [[f] for f in findings]


def test_generating_keeps_what_the_file_held():
    old = '# mine\n[[suppress]]\nkind = "data-race"\n'
    text = suppressions.extended(old, [RACE, OVERRUN], "/")
    assert text.startswith(old) and text.count("[[suppress]]") == 2


def test_an_entry_for_source_in_no_file_follows_the_text_of_its_line():
    def at(file, line, text):
        return replace(OVERRUN, stack=(replace(OVERRUN.stack[0], file=file, line=line, text=text),))

    generated = suppressions.extended("", [at("program-0123abcd.cl", 4, " a[i] *= b[0];")], "/")
    (parsed,) = suppressions.parse(generated, "s.toml")
    assert parsed.matches(at("program-ffff0000.cl", 9, "\ta[i]  *=  b[0];"))
    assert not parsed.matches(at("program-0123abcd.cl", 4, "a[i] += b[0];"))
    assert not parsed.matches(at("/src/other.cl", 4, "a[i] *= b[0];"))
