"""Run by gdb's own Python, in which clscope is not installed: imports the extension."""

import importlib
import os
import sys
import types
from typing import Any


def load(configuration: "dict[str, Any]") -> None:
    # An empty package stands for `clscope`, whose own modules need a newer Python and libraries.
    package = sys.modules["clscope"] = types.ModuleType("clscope")
    package.__path__ = [os.path.dirname(os.path.dirname(configuration["loader"]))]
    importlib.import_module(configuration["extension"]).install(configuration)
