from pathlib import Path

import pytest
from support import build_c_host
from support.debugging import KERNELS


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    return build_c_host(Path(__file__).with_name("host.c"), tmp_path_factory.mktemp("debugged"))


@pytest.fixture
def launching(host):
    """The command that makes these launches of kernels.cl: "add 8 4 races 4 4"."""
    return lambda launches: [str(host), str(KERNELS), "-cl-std=CL2.0", *launches.split()]
