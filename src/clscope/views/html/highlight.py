"""Source text as lines of coloured HTML. The colours are in assets/base.css."""

import re
from functools import cache
from pathlib import PurePath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, String, _TokenType
from pygments.util import ClassNotFound

from clscope.charsets import text_without_mark

# Colouring takes about a second for this much text; anything longer is left plain.
_MAX_COLOURED_CHARACTERS = 600_000
_LANGUAGES = {"": "opencl", ".cl": "opencl", ".h": "cpp", ".s": "gas", ".ll": "llvm", ".inc": "cpp"}
_CLASSES = (
    (Comment.Preproc, "t-macro"),
    (Comment.PreprocFile, "t-string"),
    (Comment, "t-comment"),
    (Keyword.Type, "t-type"),
    (Keyword, "t-keyword"),
    (Name.Function, "t-function"),
    (Name.Label, "t-function"),
    (Name.Builtin, "t-type"),
    (Name.Variable, "t-variable"),
    (Name.Attribute, "t-macro"),
    (String, "t-string"),
    (Number, "t-number"),
)
_OPENCL_KEYWORD = re.compile(
    r"(__)?(kernel|global|local|constant|private|generic|read_only|write_only|read_write)"
)
_OPENCL_TYPE = re.compile(
    r"(u?(char|short|int|long)|half|float|double)(2|3|4|8|16)?|image[123]d\w*_t|(sampler|event)_t"
)


def language_of(file: str) -> str:
    """A file with no suffix is a kernel that a program gave as a string."""
    name = PurePath(file)
    if language := _LANGUAGES.get(name.suffix.lower()):
        return language
    try:
        return str(get_lexer_for_filename(name.name).aliases[0])
    except ClassNotFound:
        return "c"


def highlight(text: str, language: str) -> list[Markup]:
    """One entry for each line. `language` is "opencl" or any name that Pygments knows."""
    text = re.sub(r"\r\n?", "\n", text_without_mark(text)).removesuffix("\n")
    if len(text) > _MAX_COLOURED_CHARACTERS:
        return [escape(line) for line in text.split("\n")]
    lines: list[list[str]] = [[]]
    for kind, value in _lexer(language).get_tokens(text):
        style = _class_of(kind)
        if language == "opencl" and _is_a(kind, Name):
            if _OPENCL_KEYWORD.fullmatch(value):
                style = "t-keyword"
            elif _OPENCL_TYPE.fullmatch(value):
                style = "t-type"
        for index, part in enumerate(value.split("\n")):
            if index:
                lines.append([])
            if part:
                safe = escape(part)
                lines[-1].append(f'<span class="{style}">{safe}</span>' if style else safe)
    return [Markup("".join(parts)) for parts in lines[: text.count("\n") + 1]]


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name("c" if language == "opencl" else language, stripnl=False)


@cache
def _class_of(kind: _TokenType) -> str:
    return next((style for parent, style in _CLASSES if _is_a(kind, parent)), "")


def _is_a(kind: _TokenType, parent: _TokenType) -> bool:
    return kind[: len(parent)] == parent
