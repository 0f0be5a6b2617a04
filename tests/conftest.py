"""What holds for every test: a cache apart from the user's, plain output, and no skips in CI."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

os.environ.setdefault("CLSCOPE_CACHE", str(Path(__file__).parent.parent / ".clscope_cache"))
os.environ.setdefault("CLSCOPE_VERIFY", "1")
os.environ["PYOPENCL_NO_CACHE"] = "1"
# Without bytecode, each of the many processes that tests start would compile clscope anew.
for variable in ("FORCE_COLOR", "NO_COLOR", "PYOPENCL_CTX", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="session")
def scripted_host(tmp_path_factory):
    """The program of support/scripted_host.c, which does what its arguments say."""
    from support.scripted import build_scripted_host

    return build_scripted_host(tmp_path_factory.mktemp("scripted"))


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CLSCOPE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
