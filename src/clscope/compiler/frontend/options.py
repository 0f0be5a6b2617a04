"""The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

No word of the user's reaches clang as an argument of its own: each is recognised here and
rewritten, so options can neither write files nor load code.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from clscope.charsets import text_without_mark
from clscope.compiler.frontend.dialect import Dialect
from clscope.compiler.frontend.features import CXX_LANGUAGES, DEFAULT_LANGUAGE, LANGUAGES
from clscope.errors import ClscopeError

MAX_LENGTH = 1 << 20
MAX_WORD_LENGTH = 100_000
"""Linux passes no argument of more than 128 KiB to a process."""


class InvalidOptions(ClscopeError):
    """The option string has a word that is unknown, incomplete or not supported."""


@dataclass(frozen=True)
class BuildOptions:
    text: str = ""
    """As the program gave it."""
    language: str = DEFAULT_LANGUAGE
    macros: tuple[str, ...] = ()
    """`-DNAME=VALUE` and `-UNAME`, in order."""
    include_paths: tuple[str, ...] = ()
    forced_includes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    """Those about arithmetic, warnings and work-groups, as clang's front end spells them."""
    optimise: bool = True
    flush_denormals: bool = False
    argument_info: bool = False
    source_file: str = ""
    """The file that Intel's `-s` names as the origin of the source."""
    create_library: bool = False
    dialect: Dialect = field(default_factory=Dialect)
    """That of the device for which the program is built. No option sets it."""

    @property
    def c_language(self) -> str:
        """`language`, or the OpenCL C that it extends."""
        return CXX_LANGUAGES.get(self.language, self.language)

    @property
    def promises_finite(self) -> bool:
        """Whether the compiler may assume that there is no NaN and no infinity."""
        return "-cl-finite-math-only" in self.flags or "-cl-fast-relaxed-math" in self.flags


_PASSED_ON = re.compile(
    r"""-cl-(single-precision-constant | fp32-correctly-rounded-divide-sqrt | mad-enable
            | no-signed-zeros | unsafe-math-optimizations | finite-math-only | fast-relaxed-math
            | uniform-work-group-size)
      | -w | -W[a-z\#][a-z0-9+\#=-]* | -pedantic(-errors)? | -fcolor-diagnostics
      | -ffp-contract=(on|off|fast)""",
    re.VERBOSE,
)
_SYNONYMS = {
    "-cl-no-signed-zeroes": "-cl-no-signed-zeros",
    "-ffast-math": "-cl-fast-relaxed-math",
    "-ffinite-math-only": "-cl-finite-math-only",
}
# Hints to a vendor's optimiser, and requests for its listings and statistics.
_IGNORED = re.compile(
    r"""-cl-(nv|intel|amd|arm|qcom|img)-.+ | -(nv|ze|qcom)-.+
      | -cl-(strict-aliasing | no-subgroup-ifp | no-stdinc)
      | -g[0-3]? | -gline-tables-only | -gdwarf(-[2-5])? | -O([1-5sgz]|fast)? | -m64
      | -f(no-)?(bin-[a-z0-9]+ | inline(-functions)? | unroll-loops | (slp-)?vectorize
                 | strict-aliasing | alias | builtin | per-pointer-uav | color-diagnostics)
      | -fuse-native(=.*)? | -fkernel-(vectorizer|unroller) | -m(no-)?(cumode|wavefrontsize64)
      | --?save-temps(-all)?(=.*)? | -legacy | -profiling | -auto-prefetch-level=\d
      | -Wf,--?[\w=,-]+ | -Wb,--?[\w=,-]+""",
    re.VERBOSE,
)
_IGNORED_WITH_VALUE = (
    "-cl-nv-arch",
    "-cl-nv-maxrregcount",
    "-cl-nv-opt-level",
    "-cl-intel-num-thread-per-eu",
    "-cl-intel-reqd-eu-thread-count",
)
_JOINED_OR_SEPARATE = ("-D", "-U", "-I", "-isystem", "-iquote")
_SEPARATE = ("-include", "-s", "-x", *_IGNORED_WITH_VALUE)
_LINK_ONLY = ("-create-library", "-enable-link-options")

_MACRO_NAME = re.compile(r"[^\W\d][\w$]*(?=$|[=(])")
_PIECE = re.compile(
    r"""(?P<space>\s+)
      | \\(?P<escaped>["'\\ ])
      | "(?P<double>(?:[^"\\]|\\.)*+)"
      | (?P<character>'(?:[^'\\]|\\[^']{1,3}|\\')')
      | '(?P<single>[^']*)'
      | (?P<plain>[^\s"'\\]+|\\|')""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def parse(text: str, directory: Path, *, appended: str = "") -> BuildOptions:
    """Read options for compiling. Paths are relative to `directory`; `appended` wins."""
    return _read(text, [*split(text), *split(appended)], directory, linking=False)


def parse_link(text: str) -> BuildOptions:
    """Read options for linking. Programs often pass their compile options here too."""
    words = split(text)
    if "-enable-link-options" in words and "-create-library" not in words:
        raise InvalidOptions("the option `-enable-link-options` needs `-create-library`")
    return _read(text, words, Path("/"), linking=True)


def split(text: str) -> list[str]:
    """Split as a shell would, but keep character literals, apostrophes and lone backslashes."""
    if len(text) > MAX_LENGTH:
        raise InvalidOptions(f"the options are {len(text)} characters; the limit is {MAX_LENGTH}")
    if unusable := re.search("[\0\ud800-\udc7f\udd00-\udfff]", text):
        raise InvalidOptions(f"the options contain the character U+{ord(unusable[0]):04X}")
    words: list[list[str]] = [[]]
    text, position = text_without_mark(text), 0
    while position < len(text):
        piece = _PIECE.match(text, position)
        if piece is None or piece.lastgroup is None:
            raise InvalidOptions(
                f"a quote is never closed in the options: {_excerpt(text[position:])}"
            )
        kind, value = piece.lastgroup, piece[piece.lastgroup]
        if kind == "space":
            words.append([])
        elif kind == "double":
            words[-1].append(re.sub(r'\\(["\\])', r"\1", value))
        elif kind == "character" and words[-1] in ([], ["-I"]):
            words[-1].append(value[1:-1])
        else:
            words[-1].append(value)
        position = piece.end()
    return ["".join(pieces) for pieces in words if pieces]


def quoted(word: str) -> str:
    """As one word of a string of build options, which `split` gives back."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", word)
    return f'"{escaped}"' if re.search(r"""[\s"'\\]""", word) else word


def _read(text: str, words: list[str], directory: Path, *, linking: bool) -> BuildOptions:
    options = BuildOptions(text)
    macros, include_paths, forced_includes, flags = [], [], [], []
    for name, value in _pairs(words):
        if name in ("-D", "-U"):
            macros.append(_macro(name, value))
        elif name in ("-I", "-isystem", "-iquote"):
            include_paths.append(os.fspath(directory.absolute() / value))
        elif name == "-include":
            forced_includes.append(_header(value))
        elif name in _SYNONYMS or _PASSED_ON.fullmatch(name):
            flags.append(_SYNONYMS.get(name, name))
        elif name in _LINK_ONLY and not linking:
            raise InvalidOptions(f"`{name}` is an option of clLinkProgram only")
        else:
            options = _with_setting(options, name, value, directory)
    return replace(
        options,
        macros=tuple(macros),
        include_paths=tuple(dict.fromkeys(include_paths)),
        forced_includes=tuple(forced_includes),
        flags=tuple(flags),
    )


def _pairs(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option's name, and its value or ""."""
    remaining = iter(words)
    for word in remaining:
        if word in _JOINED_OR_SEPARATE or word in _SEPARATE:
            value = next(remaining, None)
            if value is None:
                raise InvalidOptions(f"the option `{word}` needs a value after it")
            name = word
        else:
            name = next((name for name in _JOINED_OR_SEPARATE if word.startswith(name)), word)
            value = word[len(name) :]
        if len(os.fsencode(name + value)) > MAX_WORD_LENGTH:
            raise InvalidOptions(
                f"the option `{_excerpt(name + value)}` is longer than {MAX_WORD_LENGTH} bytes"
            )
        if name:
            yield name, value


def _with_setting(options: BuildOptions, name: str, value: str, directory: Path) -> BuildOptions:
    match name:
        case "-cl-opt-disable" | "-O0":
            return replace(options, optimise=False)
        case "-cl-denorms-are-zero":
            return replace(options, flush_denormals=True)
        case "-cl-kernel-arg-info":
            return replace(options, argument_info=True)
        case "-create-library":
            return replace(options, create_library=True)
        case "-s":
            return replace(options, source_file=os.path.abspath(directory / value))
        case "-x" if value != "cl":
            raise InvalidOptions(
                f"`-x {_excerpt(value)}` is not supported: only OpenCL C source is"
            )
        case _ if name.startswith("-cl-std="):
            return replace(options, language=_language(name.removeprefix("-cl-std=")))
        case _ if name in _SEPARATE or name in _LINK_ONLY or _IGNORED.fullmatch(name):
            return options
    if not name.startswith("-"):
        raise InvalidOptions(
            f"`{_excerpt(name)}` is not a build option",
            'put a value that has spaces in double quotes, as in -D NAME="a + b"',
        )
    raise InvalidOptions(f"the build option `{_excerpt(name)}` is unknown or not supported")


def _language(value: str) -> str:
    known = (*LANGUAGES, *CXX_LANGUAGES)
    if value.upper() in known:
        return value.upper()
    raise InvalidOptions(
        f"`-cl-std={_excerpt(value)}` is unknown", f"use one of {', '.join(known)}"
    )


def _macro(option: str, value: str) -> str:
    if not _MACRO_NAME.match(value):
        raise InvalidOptions(f"`{option} {_excerpt(value)}` does not start with a macro's name")
    return option + re.sub(r"[\r\n]", " ", value)


def _header(name: str) -> str:
    # clang pastes the name into an #include line.
    if not name or re.search(r'^@|["\r\n]', name):
        raise InvalidOptions(f"`-include {_excerpt(name)}` does not name a header")
    return name


def _excerpt(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def with_language_of(file: Path, text: str) -> str:
    """The options for a file. Its suffix chooses C++ for OpenCL, unless they name a language."""
    return f"-cl-std=CLC++ {text}" if file.suffix == ".clcpp" and "-cl-std=" not in text else text
