"""What docs/architecture.md shows of the code is what the code does."""

import re
from pathlib import Path

from support import clscope

from clscope.native.events import KINDS, Values

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text()


def test_the_table_of_events_is_complete():
    rows = PAGE.partition("| Ends the launch |\n")[2].partition("\n\n")[0].splitlines()[1:]
    shown = [[cell.strip() for cell in row.replace("`", "").split("|")[1:-1]] for row in rows]
    expected = []
    for kind, (meaning, member, ends_launch) in KINDS.items():
        fields = dict(dict(Values._fields_)[member]._fields_) if member else ()
        values = f"{member}: {', '.join(fields)}" if member else ""
        expected.append([kind.name, meaning, values, "yes" if ends_launch else ""])
    assert shown == expected


def test_the_stages_shown_are_real(tmp_path):
    (tmp_path / "shift.cl").write_text(re.search(r"```c\n(.*?)```", PAGE, re.S)[1])
    command = re.search(r"dumps of `clscope (.*?)`", PAGE)[1].split()
    clscope(*command, cwd=tmp_path, env={"CLSCOPE_DUMP_IR": "stages"})
    stages = re.findall(r"^After `([\w-]+)`.*?```llvm\n(.*?)```", PAGE, re.S | re.M)
    assert len(stages) == 4
    for name, excerpt in stages:
        (dump,) = (path.read_text() for path in tmp_path.glob(f"stages/shift.??-{name}.ll"))
        assert [line for line in excerpt.splitlines() if line.strip() not in dump] == []


def test_the_files_and_folders_named_exist():
    paths = [*(ROOT / "src").rglob("*"), ROOT / "tests", *(ROOT / "tests").rglob("*")]
    known = [f"{path}/" if path.is_dir() else str(path) for path in paths]
    named = re.findall(r"`((?:\w+/)*\w+(?:/|\.py|\.c|\.h))`", PAGE)
    missing = [name for name in named if not any(path.endswith(f"/{name}") for path in known)]
    assert named and not missing
