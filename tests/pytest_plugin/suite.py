"""A PyOpenCL test suite with faults, which test_plugin.py runs under `pytest --clscope`."""

import os
import unittest
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

CONTEXT = cl.create_some_context(interactive=False)
QUEUE = cl.CommandQueue(CONTEXT)
PROGRAM = cl.Program(CONTEXT, Path(os.environ["KERNELS"]).read_text()).build()


def launch(name):
    """Does not wait for it."""
    data = cl.Buffer(CONTEXT, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(64, np.int32))
    cl.Kernel(PROGRAM, name)(QUEUE, (64,), (64,), data)


if os.environ.get("FAULT_ON_IMPORT"):
    launch("underrun")


def test_faulty():
    launch("overrun")


def test_clean():
    launch("clean")


def test_faulty_again():
    launch("overrun")


def test_faulty_and_wrong():
    launch("underrun")
    raise ValueError("its own failure")


@pytest.mark.clscope(expect="data-race")
def test_expected():
    launch("race")


@pytest.mark.clscope(expect="data-race")
def test_expected_but_absent():
    launch("clean")


@pytest.mark.clscope(expect="data-race")
def test_expected_but_skipped():
    pytest.skip("not today")


@pytest.mark.clscope(ignore=["out-of-bounds-*"])
def test_ignored():
    launch("overrun")


@pytest.mark.clscope(ignore="data-rase")
def test_misspelt():
    pass


@pytest.fixture
def faulty_fixture():
    launch("race")


def test_fixture(faulty_fixture):
    pass


class TestOldStyle(unittest.TestCase):
    def test_method(self):
        launch("race")
