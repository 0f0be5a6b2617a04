"""`pytest --clscope`. Every pytest run imports this module, so it only declares the options."""

import pytest

_NAME = "clscope-checker"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("clscope", "checking OpenCL kernels")
    group.addoption(
        "--clscope",
        action="store_true",
        help="run OpenCL on clscope's device, and fail each test whose kernels have an error",
    )
    group.addoption(
        "--clscope-options",
        metavar="TEXT",
        default="",
        help="options of `clscope check`, as in --clscope-options='--checks memory'",
    )


def _start(config: pytest.Config, wanted: bool, options: str) -> None:
    if wanted and not config.pluginmanager.has_plugin(_NAME):
        from clscope.pytest_plugin.checker import Checker

        config.pluginmanager.register(Checker(config, options), _NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A loader reads the environment once, and a conftest.py may be the first to call it."""
    known = early_config.known_args_namespace
    _start(early_config, known.clscope, known.clscope_options)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "clscope(expect=KINDS, ignore=KINDS): under --clscope, the kinds of finding that this "
        "test must have, and those that it may have",
    )
    _start(config, config.option.clscope, config.option.clscope_options)
