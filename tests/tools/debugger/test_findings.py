"""A finding stops at its line, in its work-item, before the access."""

import os
import re
import shlex

from support import check
from support.debugging import at, debug, line, stop, value

FAULTS = "overruns 8 4 races 4 4 diverges 4 4 unset 8 4 divides 8 4 unwaited 4 4"


def test_each_finding_stops_once_with_its_report(launching):
    overrun, backtrace, index, race, shared, *others, end = debug(
        launching(f"{FAULTS} overruns 8 4"),
        *("run", "backtrace", "print at", "continue", "print shared", *["continue"] * 5),
    )
    assert "error[out-of-bounds-read]" in overrun and "data[9]" in overrun
    assert stop(overrun) == (line("overrun"), 4) and value(index) == "8"
    assert re.findall(r"kernels.cl:\d+", backtrace) == [at("overrun"), at("caller")]
    assert "error[data-race]" in race and stop(race) == (line("race"), 1)
    assert value(shared) == "100"
    assert [stop(each) for each in others] == [
        (line("divergence"), 2),
        (line("unset"), 2),
        (line("division"), 3),
        (line("unwaited"), 3),
    ]
    assert [each.count("error[") for each in (overrun, race, *others, end)] == [1] * 6 + [0]
    assert "6 errors in 7 launches" in end and "exited normally" in end


def test_each_finding_about_values_stops_with_its_operands(launching):
    stops = debug(
        launching("strays 4 4"),
        *("run", "print scale", *["continue"] * 3, "print most", "continue"),
        flags=["--checks", "all,numerics"],
    )
    conversion, scale, nan, domain, overflow, most, printf = stops
    assert "3000000000.0 is outside" in conversion and stop(conversion) == (line("converted"), 3)
    assert float(value(scale)) == 1e9
    assert "sqrt(-1.0) is NaN" in nan and stop(nan) == (line("nan"), 3)
    assert "clamp(1, 3, 2)" in domain and stop(domain) == (line("domain"), 3)
    assert "2147483645 + 3" in overflow and stop(overflow) == (line("overflow"), 3)
    assert value(most) == "2147483645"
    assert "error[printf-format]" in printf and stop(printf) == (line("printf"), 3)


def test_a_finding_interrupts_a_step_and_stepping_goes_on(launching):
    *_, found, stepped = debug(
        launching("overruns 8 4"), f"cl break {at('caller')} item 4", "run", "next", "finish"
    )
    assert "error[out-of-bounds-read]" in found and stop(found) == (line("overrun"), 4)
    assert stop(stepped) == (line("caller"), 4)


def test_a_suppressed_finding_does_not_stop(launching, tmp_path):
    known = tmp_path / "known.toml"
    check(*launching("overruns 8 4"), flags=["--gen-suppressions", known])
    (output,) = debug(launching("overruns 8 4 races 4 4"), "run", flags=["--suppressions", known])
    assert "out-of-bounds" not in output and stop(output) == (line("race"), 1)


def test_the_command_in_a_report_stops_at_it(launching):
    report = check(*launching("add 8 4 add 8 4 divides 8 4")).stderr
    words = shlex.split(re.search(r"help: clscope debug (.*)   stops here", report)[1])
    split = words.index("--")
    (output,) = debug(words[split + 1 :], "run", flags=words[:split])
    assert stop(output) == (line("division"), 3) and "launch 3 of divides" in output


def test_a_timeout_stops_in_the_loop_and_leaves_out_time_in_gdb(launching):
    _, _, stepped, timed_out, end = debug(
        launching("add 1 1 forever 1 1"),
        *("start", "shell sleep 1", "next 2", "continue", "continue"),
        flags=["--kernel-timeout", "0.5"],
    )
    assert "error" not in stepped
    assert "error[timeout]: `forever`" in timed_out
    assert stop(timed_out)[0] in (line("forever"), line("turn"))
    assert "error[" not in end and "1 error" in end


def test_the_path_of_the_cache_may_have_undecodable_bytes(launching, tmp_path):
    cache = tmp_path / os.fsdecode(b"cache\xff")
    environment = os.environ | {"CLSCOPE_CACHE": str(cache)}
    found, index = debug(launching("overruns 8 4"), "run", "print at", env=environment)
    assert stop(found) == (line("overrun"), 4) and value(index) == "8"
