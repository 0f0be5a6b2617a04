import io
import subprocess
from dataclasses import replace

import pytest
from support.samples import FAILED_CALL, OVERRUN, RACE, moved, results_of

from clscope.results.findings import Frame
from clscope.results.run import Problem
from clscope.views import report, wording
from clscope.views.excerpt import excerpt
from clscope.views.terminal import Terminal


def text_of(finding):
    return report.plain(report.finding_lines(finding))


def test_a_finding_and_its_summary():
    results = results_of(OVERRUN, launches=1, kernels=("simulate",))
    assert report.plain(report.results_lines(results)) == (
        """\
error[out-of-bounds-read]: read of 4 bytes past the end of `media`
  --> src/transport.cl:444:15
    |
444 |     mediaid = media[idx];
    |               ^^^^^^^^^^ media[219510], but `media` holds 216000 uint
    |
    in step_photon, called from simulate at src/transport.cl:612
    work-item (3), group (0), in launch 1 of simulate <global 2048, local 64>
    `media` is argument 0: a buffer of 864000 bytes, created at host.c:238
    launched at host.c:260
    seen 17 times in this run
    help: clscope debug --launch 1 -- ./app   stops here

clscope: 1 error in 1 launch of 1 kernel \
(checked: memory, races, uninitialized, barriers, values, api, host)
"""
    )


def test_a_race_shows_both_places_and_both_work_items():
    assert text_of(RACE).splitlines()[1:14] == [
        "  --> blur.cl:12:14",
        "    |",
        " 12 |     out[i] = tile[y][x + 1];",
        "    |              ^^^^^^^^^^^^^^ read of tile[0][1]",
        "    |",
        "  ::: blur.cl:9:16",
        "    |",
        "  9 |     tile[y][x] = in[i];",
        "    |     ---------- write of tile[0][1]",
        "    |",
        "    in blur",
        "    work-item (0, 0), group (0, 0), in launch 2 of blur <global 64x32, local 8x8>",
        "    the other: work-item (1, 0), group (0, 0), in blur",
    ]


def test_a_line_that_races_with_itself_is_shown_once():
    text = text_of(replace(RACE, other_stack=RACE.stack))
    assert text.count("out[i] =") == 1
    assert "^ read of tile" in text and "- write of tile" in text


def test_a_host_call_has_no_debug_command():
    text = report.plain(report.results_lines(results_of(FAILED_CALL)))
    assert text.startswith("warning[api-error]") and "--> host.c:250" in text
    assert "clscope debug" not in text
    assert "no errors and 1 warning" in text


# `@` stands where clang puts the column.
@pytest.mark.parametrize(
    ("line", "marked"),
    [
        ("x = @a[b[i] + 1] * 2;", "a[b[i] + 1]"),
        ("out[i].v[2] @= x;", "out[i].v[2]"),
        ("if (ok) *p @+= 1;", "*p"),
        ("else *(__global int *)(p + 1) @= 1;", "*(__global int *)(p + 1)"),
        ("y = s[i].inner->@x + 1;", "s[i].inner->x"),
        ("y = 2 * @*(p + i) + 1;", "*(p + i)"),
        ("v = @*(__global float4 *)p;", "*(__global float4 *)p"),
        ("q = 1 + total[i] @/ (n - 1) + 2;", "total[i] / (n - 1)"),
        ("q = (int)a @% count(b, c);", "(int)a % count(b, c)"),
        ("bins[v]@++;", "bins[v]++"),
        ("*p++ @= 0;", "*p++"),
        ('@vstore4(v, i /* ) */, name(")")); // (', 'vstore4(v, i /* ) */, name(")"))'),
        ("@if (a[i] > 0) b = 1;", "if (a[i] > 0)"),
        ("return @a[i +", "a[i +"),
        ("\t\t/* größe */ x = @a[i];", "a[i]"),
    ],
)
def test_carets_cover_the_expression(line, marked):
    column = line.encode().index(b"@") + 1
    assert excerpt(Frame("f", "k.cl", 1, column, line.replace("@", ""))).marked == marked


def test_any_column_of_any_line_can_be_shown():
    for text in ["])(x[", "= = ->", "a . ", '"open', "(int)", "/* only", "++", "é[\udcff]"]:
        for column in range(len(text) + 3):
            assert "^" in text_of(moved(OVERRUN, text=text, column=column))


def test_carets_line_up_after_tabs_and_wide_characters():
    text = "\t/*光*/ a[i];"
    lines = text_of(moved(OVERRUN, text=text, column=text.encode().index(b"a") + 1)).splitlines()
    assert lines[3] == "444 |     /*光*/ a[i];"
    assert lines[4].startswith("    |            ^^^^ ")


def test_a_long_line_is_cut_around_the_fault():
    text = "x += 1; " * 50_000 + "y = a[i]; " + "x += 1; " * 50_000
    lines = text_of(moved(OVERRUN, text=text, column=text.index("a[") + 1)).splitlines()
    assert len(lines[3]) < 160
    assert lines[3].index("a[i]") == lines[4].index("^^^^ ")


def test_escapes_in_users_text_do_not_reach_the_terminal():
    evil = "\x1b]0;x\x07\x9b\r"
    finding = moved(replace(OVERRUN, message=evil), text=f"{evil}a[i]", file=evil, function=evil)
    text = text_of(finding) + report.plain(report.build_failure_lines(evil))
    assert not set(text) & set("\x1b\x07\x9b\r")


def test_colour_changes_no_text(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    from rich.text import Text

    finding = replace(RACE, message="[bold]:smile: " + "long " * 50 + "end")
    stream = io.StringIO()
    Terminal(stream).write(report.finding_lines(finding))
    assert "\x1b[" in stream.getvalue()
    assert Text.from_ansi(stream.getvalue()).plain.strip() == text_of(finding).strip()


def test_paths_are_relative_where_that_is_shorter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "--> k/a.cl:444" in text_of(moved(OVERRUN, file=str(tmp_path / "k" / "a.cl")))
    assert "--> /a.cl:444" in text_of(moved(OVERRUN, file="/a.cl"))


def test_the_shell_reads_a_command_back_as_it_was():
    words = ["a b", "it's", "", "$HOME;`x`", "two\nlines\\n'", "\x1b[1m", "é", "*"]
    command = wording.shell_command(["printf", r"%s\0", *words])
    assert "\n" not in command
    printed = subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout
    assert printed.split("\0")[:-1] == words


def test_the_summary_says_what_was_not_checked():
    results = results_of(launches=5, unchecked_launches=3, suppressed=1, problems=(Problem("x"),))
    assert wording.summary(results).endswith("; 3 launches ran unchecked; 1 finding suppressed")
    assert wording.summary(results).startswith("the check is incomplete: no errors in 2 launches")


def test_ranks_are_folded():
    assert wording.ranks([7, 0, 1, 2, 3, 9, 10]) == "ranks 0-3, 7, 9, 10"
