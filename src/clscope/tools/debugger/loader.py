"""Run by gdb's own Python, in which clscope is not installed: imports the extension."""

import importlib
import sys
import types
from pathlib import Path
from typing import Any


def load(configuration: "dict[str, Any]") -> None:
    # An empty package stands for `clscope`, whose own modules need a newer Python and libraries.
    package = sys.modules["clscope"] = types.ModuleType("clscope")
    package.__path__ = [str(Path(configuration["loader"]).parents[2])]
    importlib.import_module(configuration["extension"]).install(configuration)
