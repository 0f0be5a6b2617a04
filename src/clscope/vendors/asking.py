"""Has a task done by a process of its own, which a faulty runtime may take down with it."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clscope.errors import ClscopeError
from clscope.system.processes import how_it_ended, last_words, module_command


def ask(
    task: str,
    arguments: Mapping[str, Any],
    folder: Path,
    *,
    seconds: float | None = None,
    variables: Mapping[str, str] | None = None,
    directory: str | None = None,
) -> Any:
    """The result of one of `worker`'s tasks. `folder` is a scratch folder for both sides."""
    (folder / "request").write_text(json.dumps([task, arguments]))
    try:
        done = subprocess.run(
            module_command("clscope.vendors.worker", folder),
            cwd=directory,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise ClscopeError(f"it did not answer within {seconds:g} seconds") from None
    if not (folder / "answer").exists():
        raise ClscopeError(f"it {how_it_ended(done.returncode)}{last_words(done.stdout)}")
    answer = json.loads((folder / "answer").read_text())
    if "error" in answer:
        raise ClscopeError(answer["error"])
    return answer["result"]
