"""Renders a template into a page that carries its own styles and scripts."""

import base64
import gzip
import json
from functools import cache, partial
from pathlib import Path

import jinja2
from markupsafe import Markup

_HERE = Path(__file__).parent
_LARGEST_UNPACKED = 1 << 20
_JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}


def render(package: Path | tuple[Path, ...], template: str, /, **context: object) -> str:
    """`template` extends base.html. `package` is the folder with the page's templates/ and assets/.

    A page that builds on another tool's gives both folders, its own first. What all pages share,
    such as base.html itself, is in the folders of those names beside this file.
    """
    packages = package if isinstance(package, tuple) else (package,)
    page = _environment((*packages, _HERE)).get_template(template).render(context)
    # Undecodable file names reach us as lone surrogates, which no encoder takes.
    return page.encode(errors="replace").decode()


def _asset(packages: tuple[Path, ...], name: str) -> Markup:
    paths = [package / "assets" / name for package in packages]
    path = next(filter(Path.exists, paths), paths[-1])
    return Markup(path.read_bytes().decode())


def _json_script(value: object, element_id: str, *, may_pack: bool = False) -> Markup:
    """Data for a script to read. With no `<` left in it, no text can end the element.

    With `may_pack`, large data is compressed, and the script must use `clscope.packedData`.
    """
    text = json.dumps(value, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    element = Markup('<script type="{}" id="{}">{}</script>')
    if may_pack and len(text) > _LARGEST_UNPACKED:
        packed = gzip.compress(text.encode(errors="replace"), compresslevel=6, mtime=0)
        return element.format("application/gzip", element_id, base64.b64encode(packed).decode())
    return element.format("application/json", element_id, Markup(text.translate(_JSON_ESCAPES)))


@cache
def _environment(packages: tuple[Path, ...]) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([package / "templates" for package in packages]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["asset"] = partial(_asset, packages)
    environment.filters["json_script"] = _json_script
    environment.filters["thousands"] = "{:,}".format
    return environment
