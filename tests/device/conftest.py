import functools
from pathlib import Path

import pytest
from support import build_c_host

HOSTS = Path(__file__).with_name("hosts")


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """`host("correct")` is the program built from hosts/correct.c."""
    folder = tmp_path_factory.mktemp("hosts")
    return functools.cache(lambda name: build_c_host(HOSTS / f"{name}.c", folder, name=name))
