"""Builds a session's source, to learn its signatures and to tell the host how to build it."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from clscope.compiler import build as compiler
from clscope.compiler.frontend import options
from clscope.compiler.frontend.options import quoted
from clscope.compiler.sources import line_directives
from clscope.compiler.sources.matching import LineOrigin
from clscope.files import is_spirv, read_source
from clscope.sessions.data.datatypes import ProgramTypes
from clscope.sessions.file.model import Session, SessionPlace
from clscope.sessions.host import job
from clscope.settings import Settings

_PLAIN_WORD = re.compile(r"[\w=.,+/:()-]+", re.ASCII)
BINARY_SUFFIX = ".clscope-program"

_PATH_OPTIONS = ("-I", "-isystem", "-iquote")


@dataclass(frozen=True)
class SessionProgram:
    program: compiler.Program
    types: ProgramTypes
    build: job.BuildRequest
    source: bytes
    """The bytes that the host will build, with the lines that `_portable` puts first."""
    macros: dict[str, str]


def site_of(place: SessionPlace) -> job.SessionLine:
    return (place.file if place.file.startswith("<") else os.path.abspath(place.file)), place.line


def build(
    session: Session,
    option_text: str,
    defines: Mapping[str, str],
    settings: Settings,
    store: Callable[[bytes], str],
) -> SessionProgram:
    """`store` saves bytes in the job's folder, and names the file."""
    place = session.place.at("source")
    source = read_source(session.source) if session.text is None else session.text.encode()
    folder = Path(os.path.abspath(session.source)).parent
    if session.source.suffix == BINARY_SUFFIX:
        program = compiler.from_binary(source)
        request = job.BuildRequest(store(source), True, "", (), str(folder), site_of(place))
        return SessionProgram(program, ProgramTypes(program), request, source, {})
    option_text = options.with_language_of(session.source, option_text)
    try:
        parsed = options.parse(option_text, session.path.parent)
        macros = [*parsed.macros, *(f"-D{name}={value}" for name, value in defines.items())]
        words, prelude = _portable(options.split(option_text), macros, parsed.forced_includes)
        name = os.path.abspath(session.source) if session.text is None else str(session.source)
        if not is_spirv(source):
            source = b"\n".join([*prelude, line_directives.directive(LineOrigin(name, 1)), source])
        paths = tuple(dict.fromkeys(map(os.path.normpath, (str(folder), *parsed.include_paths))))
        includes = (f"-I {quoted(path)}" for path in paths)
        program = compiler.build(source, " ".join([*words, *includes]), folder, settings)
    except options.InvalidOptions as error:
        raise session.place.at("options").error(error.message, error.hint) from None
    except UnicodeEncodeError as error:
        problem = f"this locale cannot spell `{error.object}`"
        raise session.place.at("options").error(problem, "use a UTF-8 locale") from None
    except compiler.BuildError as error:
        given = "".join(f" with {name}={value}" for name, value in defines.items())
        raise place.error(f"{session.source} does not build{given}\n{error.log.rstrip()}") from None
    request = job.BuildRequest(
        store(source), False, " ".join(words), paths, str(folder), site_of(place)
    )
    values = dict(m[2:].split("=", 1) for m in (*program.options.macros, *macros) if "=" in m)
    return SessionProgram(program, ProgramTypes(program), request, source, values)


def _portable(
    words: list[str], macros: list[str], headers: tuple[str, ...]
) -> tuple[list[str], list[bytes]]:
    """Options that any runtime takes, less include paths; and lines to put before the source.

    The lines replace forced includes, and macros that would need quotes.
    """
    kept, rest = [], iter(words)
    for word in rest:
        if word in (*_PATH_OPTIONS, "-D", "-U", "-include", "-s"):
            next(rest, None)
        elif not word.startswith((*_PATH_OPTIONS, "-D", "-U")):
            kept.append(word)
    last = {re.split(r"[=(]", macro[2:])[0]: macro for macro in macros}
    prelude = []
    for macro in (macro for macro in last.values() if macro.startswith("-D")):
        name, equals, value = macro[2:].partition("=")
        if _PLAIN_WORD.fullmatch(macro):
            kept.append(macro)
        else:
            prelude.append(f"#define {name} {' '.join(value.splitlines()) if equals else 1}")
    prelude += [f'#include "{header}"' for header in headers]
    return kept, [os.fsencode(line) for line in prelude]
