"""Run by gdb's own Python, which cannot import clscope: imports `extension` as `clscope_gdb`."""

import importlib.util
import os
import sys
from typing import Any


def load(configuration: "dict[str, Any]") -> None:
    path = os.path.join(os.path.dirname(configuration["loader"]), "extension", "__init__.py")
    specification = importlib.util.spec_from_file_location("clscope_gdb", path)
    assert specification and specification.loader
    module = sys.modules["clscope_gdb"] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    module.install(configuration)
