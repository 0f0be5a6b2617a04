from support import check


def test_transfers_initialize_exactly_the_bytes_that_they_reach(host):
    run = check(host("initialized_bytes"), "transfers")
    assert (run.stdout, run.kinds) == ("", ["uninitialized"])
    assert {finding["stack"][0]["line"] for finding in run.findings} == {19}  # `USE`
    assert sum(finding["count"] for finding in run.findings) == 7


def test_the_host_may_write_fine_grained_memory_at_any_time(host):
    run = check(host("initialized_bytes"), "fine_grained")
    assert (run.returncode, run.stdout, run.kinds) == (0, "", [])
