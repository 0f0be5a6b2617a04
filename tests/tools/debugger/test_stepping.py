"""gdb's own commands and the `cl` commands, on correct kernels."""

import re
from pathlib import Path

from support.debugging import at, debug, line, stop, value

CASE = Path(__file__).parents[2] / "cases" / "clean_private_address_across_barrier.cl"


def rows(output):
    return [" ".join(row.split()) for row in output.strip("\n").split("\n")]


def test_a_private_address_holds_through_both_helper_calls(host):
    through_helper = ["step", "print mine", "print *mine", *["next"] * 6, "print *mine", "finish"]
    out = debug(
        [host, CASE, "", "pair_sums", "16", "8"],
        *("cl break pair_sums item 3", "run", "next", "print &value"),
        *(*through_helper, "next", *through_helper, "print value", "print exchange", "continue"),
    )
    assert stop(out[1]) == (23, 3)
    address = value(out[3]).split()[-1]
    for first, before, after, caller in ((4, "3", "5", 24), (16, "5", "10", 25)):
        entered, pointer, old, *steps, new, left = out[first : first + 11]
        assert [stop(each) for each in (entered, *steps)] == [(n, 3) for n in range(11, 18)]
        assert value(pointer).endswith(address)
        assert (value(old), value(new)) == (before, after)
        assert stop(left) == (caller, 3)
    assert value(out[-3]) == "10"
    assert value(out[-2]) == "{1, 1, 5, 5, 9, 9, 13, 13}"
    assert "holding 3\nholding 5\nsum 480\n" in out[-1] and "exited normally" in out[-1]


def test_every_kind_of_data_prints_and_can_be_set(launching):
    printed = {
        "l": "1",
        "tile": "{17, 18, 19, 20}",
        "primes": "{2, 3, 5, 7}",
        "visits": "44",
        "data[3]": "3",
        "v": "{1, 1.5, 2.5, 3.5}",
        "v.zy": "{2.5, 1.5}",
        "v.s3": "3.5",
        "body": "{count = 11, where = {1, 1.5, 2.5}}",
        "body.where.y": "1.5",
        "bytes": "{0, 65, 200}",
        "whole": "1",
        "$global_id(0) * 100 + $local_id(0) * 10 + $group_id(0)": "110",
    }
    *out, variables, _, _, end = debug(
        launching("kinds 4 4"),
        *(f"cl break {at('reduce')} item 1", "run", *(f"print {each}" for each in printed)),
        *("info locals", "set var body.count = 1011", "set var part = 5.5", "continue"),
    )
    assert dict(zip(printed, map(value, out[2:]), strict=True)) == printed
    assert "tile = {17, 18, 19, 20}" in variables and "part = 0.5" in variables
    assert f"sum {4 * (74 + 1) + 46 + 1000 + 10}\n" in end


def test_stepping_stays_in_the_source_and_on_one_work_item(launching):
    out = debug(
        launching("kinds 8 4"),
        *(f"break {at('builtins')}", f"break {at('reduce')}", "run", "continue", "step"),
        *("step", "step", "step", "step", "until", "step", "step", "step", "step", "backtrace"),
        *("disassemble /s", "finish", "advance " + at("end"), "next", "info breakpoints"),
    )
    names = [
        "builtins",
        "atomic",
        "-",
        "loop",
        "body",
        "loop",
        "store",
        "barrier",
        "reduce",
        "call",
        "twice",
    ]
    expected = [(line("atomic") + 1 if name == "-" else line(name), 1) for name in names]
    assert [stop(each) for each in out[3:14]] == expected
    backtrace, listing, finished, advanced, beyond, breakpoints = out[14:]
    assert re.findall(r"^#\d.*?(\w+) \(", backtrace, re.MULTILINE) == ["twice", "kinds"]
    assert "return 2 * x;" in listing and "ret" in listing
    assert "Value returned is $1 = 1" in finished
    assert stop(advanced) == (line("end"), 1)
    assert "[work-item (1) has finished]" in beyond and stop(beyond) == (line("reduce"), 2)
    assert breakpoints.count("keep y") == 2


def test_watchpoints_last_across_barriers_and_end_with_their_frames(launching):
    out = debug(
        launching("kinds 8 4"),
        *(f"cl break {at('store')} item 1", "run", "watch tile[l + 2]", "continue", "delete"),
        *("cl item 1", "watch sum", "continue", f"cl break {at('builtins')} item 4", "continue"),
        *("watch whole", "continue", "backtrace"),
    )
    assert "New value = 20" in out[3] and stop(out[3])[1] == 3
    assert "Old value = 17\nNew value = 74" in out[7] and stop(out[7])[1] == 1
    assert "deleted because its frame has ended" in out[9] and stop(out[9])[1] == 4
    # A builtin writes it, and the stop is in the kernel all the same.
    assert "New value = 1" in out[11] and stop(out[11]) == (line("builtins"), 4)
    assert out[12].startswith("#0") and "#1" not in out[12]


def test_other_work_items_are_listed_shown_and_stepped(launching):
    _, _, items, sums, folded, switched, own, stepped, result, later, earlier, outside, end = debug(
        launching("kinds 12 4"),
        *(f"cl break {at('body')} item 6 if i == 2", "run", "cl items", "cl print sum + l"),
        *("cl print/x sum", "cl item 4", "print body.count", "next 2", "print sum"),
        *("cl item 9", "cl item 2", "cl item 12", "continue"),
    )
    assert rows(items) == [
        "group (1) has 4 work-items:",
        f"2 (4) to (5) at a barrier in kinds at {at('barrier')}",
        f"* 1 (6) running in kinds at {at('body')}",
        "1 (7) <not started>",
    ]
    assert rows(sums) == ["1 (4) 17", "1 (5) 18", "* 1 (6) 7", "1 (7) <not started>"]
    assert rows(folded)[0] == "2 (4) to (5) 0x11"
    assert stop(switched) == (line("barrier"), 4) and value(own) == "10"
    assert stop(stepped) == (line("call"), 4)
    assert value(result) == "74"
    assert stop(later) == (line("kinds"), 9)
    assert "Work-item (2) has finished" in earlier and "no work-item (12)" in outside
    assert f"sum {3 * (4 * 75 + 46)}\n" in end


def test_a_work_item_of_a_large_launch_in_two_dimensions(launching):
    *_, stopped, index, info, end = debug(
        launching("add 1000x1000 10x10"),
        *(f"cl break {at('increment')} item 999,998", "run", "print i", "cl info", "continue"),
    )
    assert stop(stopped) == (line("increment"), 999, 998) and value(index) == "998999"
    assert "local (9, 8), group (99, 99), launch 1 of add" in stopped
    assert "global size (1000, 1000), local size (10, 10)" in info
    assert re.search(
        r"0  __global int \*data  4000000 bytes, 1000000 int, created at \S*host.c", info
    )
    assert re.search(r"#0  main at \S*host.c:\d+", info)
    assert "exited normally" in end


def test_only_picked_launches_stop_and_run_starts_again(launching):
    program = launching("add 8 4 kinds 8 4 add 8 4 add 8 4")
    _, first, again, end = debug(
        program,
        "break add if data && $global_id(0) == 5",
        "run",
        "run",
        "continue",
        flags=["--launch", 3],
    )
    assert "launch 3 of add" in first and stop(first) == stop(again) == (line("add"), 5)
    assert "Error" not in first and "warning" not in first
    assert "sum" not in again and "lost" not in again and "exited normally" in end

    _, first, end = debug(
        program, f"break {at('add')}", "start", "continue", flags=["--kernel", "k*"]
    )
    assert "launch 2 of kinds" in first and "exited normally" in end


def test_stepping_past_the_last_work_item_comes_to_the_next_launch(launching):
    *_, beyond, _, third = debug(
        launching("add 1 1 add 1 1 add 1 1"),
        *("run", "next", "next", "next", "print 1", "continue"),
        flags=["--stop-at-launches"],
    )
    assert "has finished" in beyond and "launch 2 of add" in beyond
    assert "launch 3 of add" in third and stop(third) == (line("add"), 0)


def test_mistyped_commands_say_what_is_expected(launching):
    commands = {
        "cl items": "No kernel is running",
        "print $global_id(0)": "No kernel is running",
        "cl break add": "Usage: cl break [LOCATION] item",
        "cl frob": 'Undefined cl command: "frob"',
        "help cl": "cl item 5",
        "help cl print": "Usage: cl print",
        "start": "launch 1 of add",
        "cl item -1": "`-1` is not a global id",
        "cl print": "Usage: cl print",
        "cl print nothing_known": 'No symbol "nothing_known"',
        "print $local_id(3)": "0, 1 or 2",
        "cl break nowhere.cl:1 item 1,2": "only for work-item (1,2)",
        "cl break": "nowhere.cl:1 item (1, 2, 0)",
    }
    for expected, output in zip(
        commands.values(), debug(launching("add 8 4"), *commands), strict=True
    ):
        assert expected in output
