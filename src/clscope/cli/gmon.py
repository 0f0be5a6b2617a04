"""`clscope gmon`."""

from pathlib import Path
from typing import Any

import click

from clscope.cli import binary_options

_FUNCTIONS_WITH_LINES_IN_A_SUMMARY = 200


@click.command("gmon")
@click.argument("program", type=click.Path(readable=False, path_type=Path))
@click.argument("gmon", nargs=-1, type=click.Path(readable=False, path_type=Path))
@binary_options.profile_options
@binary_options.code_options
@click.option("--force", is_flag=True, help="Read files that seem to be another program's.")
def command(program: Path, gmon: tuple[Path, ...], force: bool, **values: Any) -> None:
    """Show the profile of a program that was built with -pg, on any processor.

    GMON is gmon.out by default. Several files, or a folder of them, are summed.
    """
    from clscope.profiles import file
    from clscope.profiles.views.outputs import show
    from clscope.tools.gmon.build import Detail, build
    from clscope.tools.gmon.inputs import gmon_files
    from clscope.tools.gmon.program import ProfiledProgram

    views = binary_options.profile_views_from(values)
    baseline = file.load(values["baseline"]) if values["baseline"] else None
    code = ProfiledProgram(program, values["cpu"], values["objdump"])
    files = gmon_files(code, gmon)
    binary_options.protect([program, *files], views.files)
    if views.json or views.html:
        detail = Detail(named=views.annotate)
    else:
        lines = None if views.lines else _FUNCTIONS_WITH_LINES_IN_A_SUMMARY * views.is_summary
        detail = Detail(lines=lines, listings=0, named=views.annotate)
    finder = binary_options.finder_from(program, values)
    show(build(code, files, finder, detail, force=force), views, baseline)
